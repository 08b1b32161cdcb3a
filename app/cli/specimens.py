"""`dwellwise specimens`: slices on the server, and their labels."""

from pathlib import Path
from typing import Annotated
lazy import tempfile

import typer
lazy import tifffile

from app.cli import sessions
from app.cli.requests import Name
from app.cli.terminal import AsJson, show, tell
from app.cli.train import mask_value
from services.core.errors import ConflictError
lazy from dwellwise import Client

group = typer.Typer(help="Label slices, and see a scorer's prediction.", no_args_is_help=True)
commands = typer.Typer()
commands.add_typer(group, name="specimens")

Id = Annotated[str, typer.Argument(metavar="SPECIMEN", help="The specimen's id.")]


@group.command("list")
def list_specimens(as_json: AsJson = False) -> None:
    """List the newest specimens."""

    with Client() as client:
        found = client.specimens()
    rows = [(e.id, f"{e.width} × {e.height}", e.slices, e.masks, e.marks, e.name) for e in found]
    show(found, as_json, [("ID", "FRAME", "SLICES", "LABELLED", "MARKS", "NAME"), *rows])


@group.command()
def make(session: sessions.Id, name: Name = None, as_json: AsJson = False) -> None:
    """Make a specimen of a session's full-dose slices, and print its id."""

    with Client() as client:
        info = client.session(session).make_specimen(name).info()
    show(info, as_json, [[info.id]])


@group.command()
def label(
    id: Id,
    masks: Annotated[list[Path], typer.Argument(help="Files named or numbered like their slices.")],
    slice: Annotated[int | None, typer.Option(help="Where the first file goes instead.")] = None,
    target: Annotated[
        list[int] | None,
        typer.Option(parser=mask_value, metavar="VALUE", help="As for `dwellwise train`."),
    ] = None,
    background: Annotated[
        list[int] | None,
        typer.Option(parser=mask_value, metavar="VALUE", help="As for `dwellwise train`."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Replace slices' labels with mask files, such as those of Fiji or napari."""

    with Client() as client:
        specimen = client.specimen(id)
        for file in masks:
            upload = specimen.upload_masks(file, slice, target, background)
            tell("note", upload.notes)
            slice = None if slice is None else upload.slices[-1] + 1
        found = specimen.slices()
    rows = [(e.slice, e.target_pixels, e.background_pixels, e.source) for e in found]
    show(found, as_json, [("SLICE", "TARGET PIXELS", "BACKGROUND PIXELS", "SOURCE"), *rows])


@group.command()
def predict(
    id: Id,
    out: Annotated[Path, typer.Argument(help="A TIFF, with a page for each slice.")],
    scorer: Annotated[str, typer.Option(help="A scorer's name or id.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace OUT.")] = False,
) -> None:
    """Write each pixel's probability of being a target."""

    if out.exists() and not overwrite:
        raise ConflictError(f"{out} exists; pass --overwrite to replace it")
    with Client() as client, tempfile.TemporaryDirectory(dir=out.parent) as folder:
        specimen, scorer_id = client.specimen(id), client.scorer(scorer).id
        info, partial = specimen.info(), Path(folder, "prediction.tif")
        pages = (specimen.prediction(index, scorer_id) for index in range(info.slices))
        shape = (info.slices, info.height, info.width)
        tifffile.imwrite(partial, pages, shape=shape, dtype="f4", photometric="minisblack")
        partial.replace(out)
