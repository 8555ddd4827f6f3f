"""What the user chose. These load no NumPy, so that `--help` is quick."""
