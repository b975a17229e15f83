"""The command that reconstructs neutrinos and decay angles."""

import typer

commands = typer.Typer()
