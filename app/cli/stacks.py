"""What the commands that read stacks share."""

from collections.abc import Iterable
from typing import Annotated

import typer

lazy from dwellwise import Client
lazy from dwellwise.wire.specimens import SpecimenInfo
lazy from services.files import Labelled, Stack


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < float("inf"):
        raise typer.BadParameter("it must be above 0")
    return value


def cost(value: float | None) -> float | None:
    if value is not None and not 0 <= value < float("inf"):
        raise typer.BadParameter("it must be 0 or more")
    return value


DataBar = Annotated[
    int | None,
    typer.Option(
        min=0, metavar="ROWS", help="Rows to leave out at the bottom. [default: what the file says]"
    ),
]
PixelSize = Annotated[
    float | None, typer.Option(callback=positive, help="[default: what the file says, or unknown]")
]


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        typer.echo(f"note: {note}", err=True)


def upload_stack(
    client: Client, name: str, read: Stack | Labelled, pixel_size_nm: float | None
) -> SpecimenInfo:

    images, masks = (read.images, read.masks) if isinstance(read, Labelled) else (read, None)
    try:
        return client.upload_specimen(name, images, masks, pixel_size_nm or images.pixel_size_nm)
    finally:
        print_notes(read.notes)
