"""The command line. It parses, calls the `mcutool` package, and prints."""

import errno
import sys
from collections.abc import Sequence

from cyclopts import CycloptsError, MissingArgumentError

from mcutool.cli.commands import app
from mcutool.cli.signals import Terminated, unwinding_on_signals
from mcutool.cli.terminal import note, prepare_streams, show, showing_progress, showing_warnings
from mcutool.support.errors import McutoolError, UsageError

_INTERRUPTED = 130
_LISTS = {"--input": "files", "--expect": "files", "--at": "layers"}
_MODEL_LIST = "--update"
_MODEL_SUFFIXES = (".circle", ".tflite", ".onnx")


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status."""
    prepare_streams()
    words = _with_models_before_lists(sys.argv[1:] if arguments is None else arguments)
    try:
        with unwinding_on_signals(), showing_warnings(), showing_progress():
            status = app(words)
        show()  # Flushes what the library printed.
    except CycloptsError as error:
        note(f"error: {error}\n{_remedy(error, words)}")
        return UsageError.exit_status
    except McutoolError as error:
        note(f"error: {error}")
        return error.exit_status
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            note(f"error: {error.strerror}.\nFree some space on the disk.")
            return UsageError.exit_status
        if error.filename is None:
            raise
        # Even asking whether a file exists fails for a long name, or in a forbidden folder.
        note(f"error: Cannot use {str(error.filename)!r}: {error.strerror}.\nCheck the path.")
        return UsageError.exit_status
    except Terminated as request:
        return request.exit_status
    except KeyboardInterrupt:
        return _INTERRUPTED
    return int(status or 0)


def _with_models_before_lists(words: Sequence[str]) -> list[str]:
    """An option that takes a list would take the models that follow it as more of that list.

    They keep their order among the other models, which tells `compare` its reference.
    """
    done: list[str] = []
    lists: list[str] = []
    option = ""
    for word in words:
        if word.startswith("-"):
            option = word.partition("=")[0]
        if option not in (*_LISTS, _MODEL_LIST):
            done, lists = [*done, *lists, word], []
        elif option in _LISTS and _is_model(word) and lists[-1] != option:
            done.append(word)
        else:
            lists.append(word)
    return done + lists


def _is_model(word: str) -> bool:
    return not word.startswith("-") and word.lower().endswith(_MODEL_SUFFIXES)


def _remedy(error: CycloptsError, words: Sequence[str]) -> str:
    lists = [option for word in words if (option := word.partition("=")[0]) in _LISTS]
    missing = error.argument if isinstance(error, MissingArgumentError) else None
    if lists and missing and missing.field_info.name == "model":
        option = lists[0]
        return (
            f"{option} takes all the {_LISTS[option]} that follow it, so put the model before it."
        )
    return "Add --help to see what is expected."
