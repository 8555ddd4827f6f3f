"""Compiles an image, puts it on a board or an emulator, and talks to it."""
