"""`dwellwise train`."""

import re
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.progress import progress_bar
from app.cli.stacks import DataBar, PixelSize, upload_stack
from app.cli.terminal import AsJson, plain, show, tell
lazy from dwellwise import Client, DwellwiseError
lazy from services.calibration.result import Calibration
lazy from services.files import open_labelled
lazy from services.files.colour import colour_label

commands = typer.Typer()


class Kind(StrEnum):
    neural = "neural"
    svm = "svm"


def mask_value(text: str) -> int:

    if re.fullmatch("#[0-9a-fA-F]{6}", text):
        return colour_label(int(text[1:], 16))
    if re.fullmatch("-?[0-9]+", text):
        return int(text)
    raise typer.BadParameter(f"{text!r} is neither a whole number nor a colour such as '#ff0000'")


@commands.command()
def train(
    images: Path,
    masks: Path,
    name: Annotated[str, typer.Option(help="What sessions call the scorer.")],
    kind: Kind = Kind.neural,
    target: Annotated[
        list[int] | None,
        typer.Option(
            parser=mask_value,
            metavar="VALUE",
            help="A mask value, or a colour as '#rrggbb', that is a target. [default: all but 0]",
        ),
    ] = None,
    background: Annotated[
        list[int] | None,
        typer.Option(
            parser=mask_value,
            metavar="VALUE",
            help="For strokes: a value or colour that is background. The rest is unknown.",
        ),
    ] = None,
    noise: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="What `calibrate` wrote. [default: the paper's noise]"),
    ] = None,
    pixel_size_nm: PixelSize = None,
    data_bar: DataBar = None,
    effort: Annotated[float, typer.Option(help="Scales the neural scorer's training time.")] = 1.0,
    as_json: AsJson = False,
) -> None:
    """Train a scorer on images and their masks, and return when it is ready."""

    labelled = open_labelled(images, masks, data_bar)
    settings: dict[str, Any] = {
        "kind": kind,
        "effort": effort,
        "target_labels": target or None,
        "background_labels": background or None,
        "noise": Calibration.load(noise).noise_for(labelled.images[0].dtype) if noise else None,
    }
    if not background and (empty := sum(not mask.any() for mask in labelled.masks)):
        labelled.masks.note(f"{empty} masks are empty, so their slices count as all background")
    with Client() as client:
        specimen = upload_stack(client, name, labelled, pixel_size_nm)
        try:
            train_and_show(client, settings | {"name": name, "specimen": specimen.id}, as_json)
        except DwellwiseError:
            with suppress(DwellwiseError):  # the first error is the one to report
                client.delete_specimen(specimen.id)
            raise


def train_and_show(client: Client, settings: dict[str, Any], as_json: bool) -> None:
    with progress_bar(f"Training {plain(settings['name'])}") as advance:
        scorer = client.train(on_progress=advance, **settings)
    show(scorer, as_json, [[f"Trained {scorer.name} ({scorer.id})"]])
    tell("warning", scorer.summary["warnings"])
