"""Looks at what this computer has attached and lacks.

Any library may be the broken thing, so each is imported only by the check that needs it.
"""
