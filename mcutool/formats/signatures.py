"""Ways to choose among the signatures of a file. Each takes their names, and gives an index."""

from collections.abc import Callable, Sequence

from mcutool.support.errors import UsageError

Chooser = Callable[[Sequence[str]], int | None]
"""None chooses the file's first graph."""

DEFAULT_SIGNATURE = "serving_default"


def signature_named(name: str | None, subject: str) -> Chooser:
    """With no name, the default signature or the only one."""

    def choose(names: Sequence[str]) -> int | None:
        if name in names:
            return names.index(name)
        if name is None and (len(names) < 2 or DEFAULT_SIGNATURE in names):
            return first_signature(names)
        if not names:
            raise UsageError(f"{subject} has no signatures.", "Leave out --signature.")
        raise UsageError(
            f"{subject} has no signature {name or DEFAULT_SIGNATURE!r}.",
            f"Choose one with --signature: {', '.join(map(repr, names))}.",
        )

    return choose


def first_signature(names: Sequence[str]) -> int | None:
    """The default one, if there is one. For work on the whole file, where any will do."""
    if DEFAULT_SIGNATURE in names:
        return names.index(DEFAULT_SIGNATURE)
    return 0 if names else None
