"""The commands. Each is the function of its name."""

from collections.abc import Callable
from importlib import metadata
from typing import Literal

from cyclopts import App, Parameter

from mcutool.cli.commands import building, listing, rewriting, running, testing, training
from mcutool.cli.terminal import show
from mcutool.support.errors import UsageError

# In the order of `mcutool --help`.
COMMANDS: tuple[Callable[..., int | None], ...] = (
    listing.inspect,
    rewriting.quantize,
    running.run,
    running.compare,
    rewriting.add_features,
    building.generate,
    building.pack,
    building.build,
    building.flash,
    testing.test,
    testing.profile,
    building.report,
    rewriting.split,
    rewriting.unsquash,
    rewriting.convert,
    training.train,
    listing.boards,
    listing.ops,
    listing.doctor,
)

app = App(
    name="mcutool",
    help="Take a circle, tflite or ONNX model to tested microcontroller firmware.",
    version=lambda: metadata.version("mcutool"),
    default_parameter=Parameter(negative=()),
    print_error=False,
    exit_on_error=False,
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)


for place, command in enumerate(COMMANDS):
    app.command(command, sort_key=place)


# The library has a command for this too, but it ends in a traceback if it cannot write.
@app.command(name="--install-completion")
def install_completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Make the Tab key complete commands and options.

    Example: `mcutool --install-completion bash`

    Parameters
    ----------
    shell
        For bash and zsh, this adds lines to ~/.bashrc or ~/.zshrc.
    """
    try:
        script = app.install_completion(shell=shell)
    except OSError as error:
        raise UsageError(
            f"Cannot install the completion script: {error}.",
            "Check that you may write there.",
        ) from error
    show(f"Wrote {script}. Start a new shell to use it.")
