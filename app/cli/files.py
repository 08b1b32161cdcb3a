"""`dwellwise inspect`, `upload` and `export`."""

import json
from pathlib import Path
from typing import Annotated

import typer
lazy import numpy as np

from app.cli import calibrate
from app.cli.progress import progress_bar
from app.cli.stacks import DataBar, PixelSize, print_notes, upload_stack
lazy from dwellwise import Client
lazy from services.files import open_labelled, open_stack
lazy from services.files.colour import label_name
lazy from services.files.export import export as write
lazy from services.files.export.remote import RemoteSource

commands = typer.Typer()
commands.add_typer(calibrate.commands)

Masks = Annotated[Path | None, typer.Option(help="Masks to pair with the images.")]

MOST_LABELS_SHOWN = 12


@commands.command()
def inspect(
    file: Annotated[Path, typer.Argument(help="A file, or a folder of slices.")],
    masks: Masks = None,
    data_bar: DataBar = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the sizes as JSON.")] = False,
) -> None:
    """Show how a stack is read. Needs no server."""

    labelled = open_labelled(file, masks, data_bar) if masks else None
    stack = labelled.images if labelled else open_stack(file, data_bar)
    first, planes, size = stack[0], stack.planes, stack.pixel_size_nm
    facts = {
        "slices": f"{len(stack)}, from {planes[0].file.name} to {planes[-1].file.name}",
        "size": f"{stack.width} wide, {stack.height} high",
        "data bar": f"{planes[0].shape[0] - stack.height} rows left out",
        "pixel size": f"{size:g} nm" if size else "unknown",
        "first slice": f"{first.dtype}, from {first.min():g} to {first.max():g}",
    }
    if labelled:
        mask = labelled.masks[0]
        values = [label_name(int(value)) for value in np.unique(mask)]
        shown = ", ".join(values[:MOST_LABELS_SHOWN]) + ", …" * (len(values) > MOST_LABELS_SHOWN)
        facts["first mask"] = f"{np.count_nonzero(mask) / mask.size:.1%} not 0; values {shown}"
    if as_json:
        sizes = {"slices": len(stack), "height": stack.height, "width": stack.width}
        typer.echo(json.dumps(sizes | {"pixel_size_nm": size}))
    else:
        typer.echo("\n".join(f"{name:<12} {fact}" for name, fact in facts.items()))
    print_notes(labelled.notes if labelled else stack.notes)


@commands.command()
def upload(
    images: Path,
    masks: Masks = None,
    name: Annotated[str | None, typer.Option(help="[default: the file's name]")] = None,
    pixel_size_nm: PixelSize = None,
    data_bar: DataBar = None,
) -> None:
    """Upload a stack as a specimen for the simulated SEM, and print its id."""

    read = open_labelled(images, masks, data_bar) if masks else open_stack(images, data_bar)
    with Client() as client:
        typer.echo(upload_stack(client, name or images.resolve().name, read, pixel_size_nm).id)


@commands.command()
def export(
    session: Annotated[str, typer.Argument(help="The session's id.")],
    out: Annotated[Path, typer.Argument(help="NAME.ome.zarr or NAME.ome.tif")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace OUT.")] = False,
) -> None:
    """Write a session's image, scan counts, posterior, clean view and settings, at any time."""

    with Client() as client:
        source = RemoteSource(client.session(session))
        with progress_bar(f"Exporting {out.name}") as advance:
            write(source, out, overwrite, advance)
    run = source.run
    typer.echo(f"Wrote {run.shape[0]} of {run.record['slices']} slices to {out}")
    if run.record["last_slice_is_partial"]:
        print_notes(["the last slice is partial; its pixels with 0 scans were never imaged"])
    cleaned = len(run.record["reconstructed_slices"])
    if cleaned < run.shape[0] and (cleaned or run.record["settings"]["policy"] == "sparse"):
        print_notes([f"{cleaned} of them have a clean view; `dwellwise clean {session}` adds more"])
    sides = zip(("slice thickness", "pixel size"), run.voxel_nm, strict=False)
    print_notes(f"the run declared no {what}, so none is written" for what, nm in sides if not nm)
