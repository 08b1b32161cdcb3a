"""`dwellwise benchmark`, `segment` and `gains`."""

from pathlib import Path
from typing import Annotated

import typer
lazy from pydantic import ValidationError

from app.cli.progress import progress_bar
from app.cli.stacks import DataBar, PixelSize, print_notes, upload_stack
from services.core.errors import ConflictError, InvalidError
lazy from dwellwise import Client
lazy from dwellwise.localisation import Localisation
lazy from dwellwise.wire.benchmarks import BenchmarkSettings
lazy from dwellwise.wire.scorers import ScorerInfo
lazy from services.benchmark.figures import gain_curves
lazy from services.benchmark.remote import run_as_job
lazy from services.benchmark.suite import Suite, run_suite
lazy from services.benchmark.table import chosen, named_scorers, runnable
lazy from services.files import open_labelled, tables
lazy from services.results.segmentation import objects, volume

commands = typer.Typer()

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results.")]


@commands.command()
def benchmark(
    images: Path,
    masks: Path,
    out: Annotated[Path, typer.Option(help="For the table and the pictures.")] = Path("benchmark"),
    svm: Annotated[str | None, typer.Option(help="A trained scorer of kind svm.")] = None,
    neural: Annotated[str | None, typer.Option(help="A trained neural scorer.")] = None,
    train: Annotated[
        tuple[Path, Path] | None,
        typer.Option(metavar="IMAGES MASKS", help="Other slices, to train a scorer not named."),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(help="Run only the rows whose name holds this text.")
    ] = None,
    slices: Annotated[int | None, typer.Option(min=1, help="Use only the first so many.")] = None,
    slow_slices: Annotated[int, typer.Option(min=1, help="For the faithful rows.")] = 5,
    overhead_ms: Annotated[float, typer.Option(min=0, max=1e7, help="Of a command.")] = 1.0,
    slice_thickness_nm: Annotated[
        float | None, typer.Option(min=1e-3, max=1e9, help="[default: a pixel's size]")
    ] = None,
    pixel_size_nm: PixelSize = None,
    data_bar: DataBar = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    job: Annotated[
        bool, typer.Option("--job", help="Upload the stack, and run as a job of the server's.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Repeat the experiments of Sznitman et al. (2013) on a labelled stack, in simulation."""

    labelled, methods = open_labelled(images, masks, data_bar), chosen(only or [])
    if not (svm or neural or train):
        raise InvalidError("name a scorer with --svm or --neural, or give slices to --train on")
    try:
        settings = BenchmarkSettings(
            svm=svm,
            neural=neural,
            only=only or [],
            slow_slices=slow_slices,
            overhead_ms=overhead_ms,
            slice_thickness_nm=slice_thickness_nm,
            seed=seed,
        )
    except ValidationError as error:
        fault = error.errors()[0]
        raise typer.BadParameter(f"{fault['loc'][0]}: {fault['msg']}") from None
    _require_free([out / "table.csv"], overwrite)
    out.mkdir(parents=True, exist_ok=True)
    size = pixel_size_nm or labelled.images.pixel_size_nm
    stack = labelled.images[:slices], labelled.masks[:slices], size
    with Client() as client:
        scorers = _scorers(client, settings, train)
        rows = runnable(settings.only, scorers)
        print_notes(f"{m.name} needs --{m.scorer}" for m in methods if m not in rows)
        with progress_bar("Benchmarking") as advance:
            run = run_as_job if job else run_suite
            table = run(client, Suite(*stack, scorers, settings), out, advance)
    print_notes(labelled.notes)
    typer.echo(table)
    typer.echo(f"\nThe noise is simulated. The paper's figures are in brackets. See also {out}.")


@commands.command()
def segment(
    session: Annotated[str, typer.Argument(help="The session's id.")],
    out: Annotated[Path, typer.Argument(help="A folder, for objects.csv and labels.tif.")],
    scorer: Annotated[str | None, typer.Option(help="[default: the session's]")] = None,
    first: Annotated[int, typer.Option(help="The first slice.")] = 0,
    last: Annotated[int | None, typer.Option(help="[default: the last finished one]")] = None,
    cell_px: Annotated[int, typer.Option(help="The labels' resolution; even.")] = 2,
    smallest_px: Annotated[int, typer.Option(help="Objects of fewer voxels are dropped.")] = 200,
    overwrite: Overwrite = False,
) -> None:
    """Segment a session's targets in 3D, and list each with its position, volume and dose."""

    table, labels = out / "objects.csv", out / "labels.tif"
    _require_free([table, labels], overwrite)
    with Client() as client, progress_bar("Segmenting") as advance:
        handle = client.session(session)
        found = volume.segment(handle, scorer, first, last, cell_px, smallest_px, advance)
        rows = objects.measure(handle, found)
    out.mkdir(parents=True, exist_ok=True)
    tables.write_csv(table, objects.COLUMNS, rows)
    objects.write_labels(labels, found)
    typer.echo(f"Wrote {len(rows)} objects in {len(found.slices)} slices to {table} and {labels}")
    if not (found.settings.slice_thickness_nm and found.settings.instrument.pixel_size_nm):
        print_notes(["the session declared no voxel size, so volume_um3 is empty"])


@commands.command()
def gains(
    localisation: Annotated[str, typer.Argument(help="The localisation's id.")],
    out: Annotated[Path, typer.Argument(help="NAME.png, NAME.svg or NAME.pdf")],
    overwrite: Overwrite = False,
) -> None:
    """Draw the information and the gain of a localisation's question types."""

    if out.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InvalidError(f"{out} must end in .png, .svg or .pdf")
    _require_free([out], overwrite)
    with Client() as client:
        curves = Localisation(client, localisation).gains()
    gain_curves(curves).savefig(out)
    for each in curves.types:
        typer.echo(
            f"k={each.k}: u* {each.best_u:.4f}, capacity {each.capacity:.4f} bits, "
            f"gain {each.best_gain:.4f}"
        )


def _require_free(paths: list[Path], overwrite: bool) -> None:
    if not overwrite and (taken := next(filter(Path.exists, paths), None)):
        raise ConflictError(f"{taken} exists; pass --overwrite to replace it")


def _scorers(
    client: Client, settings: BenchmarkSettings, train: tuple[Path, Path] | None
) -> dict[str, ScorerInfo]:
    """By kind: those that are named, and the others trained if there is something to train on."""

    found = named_scorers(settings, client.scorer)
    if train and (missing := [kind for kind in ("svm", "neural") if kind not in found]):
        specimen = upload_stack(client, "benchmark", open_labelled(*train), None)
        for kind in missing:
            with progress_bar(f"Training benchmark-{kind}") as advance:
                found[kind] = client.train(f"benchmark-{kind}", specimen.id, advance, kind=kind)
    return found
