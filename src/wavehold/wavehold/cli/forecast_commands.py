"""The commands of lost-vehicle prediction."""

import typer

commands, studies, fits = typer.Typer(), typer.Typer(), typer.Typer()
