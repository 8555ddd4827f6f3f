"""Tells the user which rules were applied to their files."""

import logging

_log = logging.getLogger("mcutool")


class Notes:
    """Says each thing once, so that a folder of like files takes one line."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            _log.warning(text)
