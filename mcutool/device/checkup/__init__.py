"""The checks of `doctor`: compilers, emulators, probes and ports.

Any library may be the broken thing, so each is imported only by the check that needs it.
"""
