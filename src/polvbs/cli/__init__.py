"""The command line. Commands import their libraries when they run, so that --help is instant."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from polvbs import __version__
from polvbs.cli import analysis, detector, files, generation, learning, reconstruction, running
from polvbs.core.errors import InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (running, analysis, generation, detector, reconstruction, learning, files):
    app.add_typer(module.commands)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"polvbs {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Measure W polarisation in vector-boson scattering. Start with `polvbs run`."""


def main() -> None:
    """Run a command. Bad input exits with status 2, and a failing disk with 1, in one message."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # results hold symbols that some encodings lack
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # or Python would search all the libraries' objects as it ends
    try:
        app(prog_name="polvbs")
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
