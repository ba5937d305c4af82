"""The commands of motion cueing."""

import typer

commands, studies, fits = typer.Typer(), typer.Typer(), typer.Typer()
