"""Commands that simulate a detector, and derive and check its fast response."""

import typer

commands = typer.Typer()
