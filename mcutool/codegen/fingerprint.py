"""The hash that ties a library's files to each other, so that no mixture of two builds links."""

import hashlib
from collections.abc import Mapping

_DIGITS = 8
PENDING = "\0" * _DIGITS
"""A placeholder for the fingerprint, until it is known. No user's text can contain it."""


def fingerprint_of(files: Mapping[str, str]) -> str:
    """Hexadecimal digits. Whatever changes a file changes them: model, options or mcutool."""
    digests = sorted((name, hashlib.sha256(text.encode()).digest()) for name, text in files.items())
    return hashlib.sha256(repr(digests).encode()).hexdigest()[:_DIGITS]
