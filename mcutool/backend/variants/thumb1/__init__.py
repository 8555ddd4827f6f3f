"""The portable variants, with inner loops in the assembly that every Cortex-M runs."""
