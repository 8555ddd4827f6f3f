"""Reads plugin files, and blames them for what goes wrong in their code."""

import contextlib
import os
import runpy
import traceback
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mcutool.ops.refusal import LayerError
from mcutool.options.extension import Extension
from mcutool.plugins.declarations import CustomOperator, ExternalLayer
from mcutool.support.errors import PluginError

_PACKAGE = Path(__file__).parents[1]
_MACHINERY = (contextlib.__file__, runpy.__file__, "<frozen runpy>")


@dataclass(frozen=True)
class Declared:
    extension: CustomOperator | ExternalLayer
    author: str
    """What declared it, as the subject of a sentence."""
    folder: Path = Path()

    @property
    def sources(self) -> tuple[Path, ...]:
        return tuple(self.folder / each for each in self.extension.sources)


def load_plugins(plugins: Iterable[str | os.PathLike[str] | Extension]) -> Iterator[Declared]:
    files: set[Path] = set()
    for plugin in plugins:
        if isinstance(plugin, CustomOperator | ExternalLayer):
            yield Declared(plugin, f"the {type(plugin).__name__} in the settings")
        elif isinstance(plugin, Extension):
            raise PluginError("An Extension alone says nothing.", "Give one of its subclasses.")
        elif (file := Path(plugin).resolve()) not in files:
            files.add(file)
            yield from _load_file(Path(plugin))


def _load_file(file: Path) -> list[Declared]:
    """The file is run and not imported, so that it leaves no module behind."""
    author = f"the plugin {file}"
    if not file.is_file():
        raise PluginError(f"The plugin {file} is not a file.", "Give the path of a Python file.")
    with blaming(author, "as it was loaded"):
        names = runpy.run_path(str(file), run_name="mcutool_plugin")
    found = {id(v): v for v in names.values() if isinstance(v, CustomOperator | ExternalLayer)}
    if not found:
        raise PluginError(
            f"The plugin {file} declares nothing.",
            "Assign a mcutool.CustomOperator or ExternalLayer to a name at its top level.",
        )
    return [Declared(each, author, file.parent) for each in found.values()]


@contextlib.contextmanager
def blaming(author: str, when: str) -> Iterator[None]:
    """Surrounds a call of a user's Python."""
    try:
        yield
    except LayerError:
        raise
    except (Exception, SystemExit) as error:
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename not in _MACHINERY and _PACKAGE not in Path(frame.filename).parents
        ]
        lines = (*traceback.format_list(frames), *traceback.format_exception_only(error))
        raise fault(author, f"failed {when}:\n{''.join(lines).rstrip()}") from error


def fault(author: str, problem: str) -> PluginError:
    return PluginError(
        f"{author[0].upper()}{author[1:]} {problem}",
        "Correct the declaration: docs/extending.md says what each part must give.",
    )
