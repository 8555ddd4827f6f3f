"""Architectures, CPUs, chips and boards, as data."""
