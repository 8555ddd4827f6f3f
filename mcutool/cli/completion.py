"""`mcutool --install-completion`."""

from typing import Literal

from cyclopts import App

from mcutool.cli.terminal import show
from mcutool.support.errors import UsageError


def add_completion(app: App) -> None:
    """The library has a command for this too, but it ends in a traceback if it cannot write."""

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
