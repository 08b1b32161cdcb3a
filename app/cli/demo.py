"""`dwellwise demo`."""

from pathlib import Path
from typing import Annotated

import typer

lazy from app.demo import run

commands = typer.Typer()


@commands.command()
def demo(
    picture: Annotated[Path, typer.Option(help="Where to draw the result.")] = Path(
        "dwellwise-demo.png"
    ),
    slices: Annotated[int, typer.Option(min=1, max=100)] = 4,
    hazards: Annotated[
        bool, typer.Option(help="Give the block empty resin, charging and a flake of debris.")
    ] = False,
) -> None:
    """Start a server, and acquire synthetic tissue with each policy."""
    run(picture, slices, hazards)
