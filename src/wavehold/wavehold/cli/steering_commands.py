"""The commands of depth and heading control."""

import typer

commands, studies, fits = typer.Typer(), typer.Typer(), typer.Typer()
