"""Commands that train, tune, apply and export a tagger."""

import typer

commands = typer.Typer()
