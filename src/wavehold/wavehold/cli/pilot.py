"""The pilot's commands."""

import typer

commands = typer.Typer()
