"""`dwellwise train`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from app.cli.progress import progress_bar

commands = typer.Typer()


class Kind(StrEnum):
    neural = "neural"
    svm = "svm"


@commands.command()
def train(
    images: Path,
    masks: Path,
    name: Annotated[str, typer.Option(help="What sessions call the scorer.")],
    kind: Kind = Kind.neural,
    target: Annotated[
        list[int] | None, typer.Option(help="A mask value that is a target. [default: all but 0]")
    ] = None,
    background: Annotated[
        list[int] | None,
        typer.Option(help="For strokes: a mask value that is background. The rest is unknown."),
    ] = None,
    effort: Annotated[float, typer.Option(help="Scales the neural scorer's training time.")] = 1.0,
) -> None:
    """Train a scorer on images and their masks, and return when it is ready."""
    import numpy as np
    from PIL import Image

    from dwellwise import Client

    stacks = [[np.asarray(Image.open(p)) for p in sorted(d.glob("*.png"))] for d in (images, masks)]
    with Client() as client, progress_bar(f"Training {name}") as advance:
        specimen = client.upload_specimen(name, stacks[0], stacks[1])
        labels = {"target_labels": target or None, "background_labels": background or None}
        scorer = client.train(name, specimen.id, advance, kind=kind, effort=effort, **labels)
    typer.echo(f"Trained {scorer.name} ({scorer.id})")
    for warning in scorer.summary["warnings"]:
        typer.echo(f"warning: {warning}", err=True)
