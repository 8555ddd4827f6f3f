"""mcutool."""
