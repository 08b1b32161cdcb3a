"""`dwellwise benchmark`, `segment` and `gains`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.progress import progress_bar
from app.cli.stacks import DataBar, PixelSize, print_notes, upload_stack
from services.errors import ConflictError, InvalidError

if TYPE_CHECKING:
    from dwellwise import Client
    from dwellwise.wire.scorers import ScorerInfo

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
    overwrite: Overwrite = False,
) -> None:
    """Repeat the experiments of Sznitman et al. (2013) on a labelled stack, in simulation."""
    from dwellwise import Client
    from dwellwise.wire.instruments import Capabilities
    from services.benchmark import figures, report
    from services.benchmark.experiments import Experiment, eight_bit
    from services.benchmark.table import METHODS
    from services.files import open_labelled

    labelled = open_labelled(images, masks, data_bar)
    stack = labelled.images
    methods = [m for m in METHODS if not only or any(text in m.name for text in only)]
    if not methods:
        raise InvalidError(f"--only matches none of: {'; '.join(m.name for m in METHODS)}")
    if not (svm or neural or train):
        raise InvalidError("name a scorer with --svm or --neural, or give slices to --train on")
    _require_free([out / "table.csv"], overwrite)
    out.mkdir(parents=True, exist_ok=True)
    pixel_size_nm = pixel_size_nm or stack.pixel_size_nm
    with Client() as client:
        scorers = _scorers(client, {"svm": svm, "neural": neural}, train)
        runnable = [m for m in methods if m.scorer in (None, *scorers)]
        print_notes(f"{m.name} needs --{m.scorer}" for m in methods if m not in runnable)
        if not runnable:
            raise InvalidError("none of the chosen rows has its scorer")
        experiment = Experiment(
            client,
            eight_bit(stack[:slices]),
            labelled.masks[:slices],
            Capabilities(
                height=stack.height,
                width=stack.width,
                pixel_size_nm=pixel_size_nm,
                command_overhead_ms=overhead_ms,
            ),
            {kind: scorer.id for kind, scorer in scorers.items()},
            slow_slices,
            slice_thickness_nm,
            seed,
        )
        print_notes(labelled.notes)
        if "svm" in scorers:
            figures.gain_curves(report.svm_gains(client, scorers["svm"])).savefig(out / "gains.png")
        results = []
        for method in runnable:
            with progress_bar(method.name) as advance:
                results.append((method, experiment.run(method, out, advance)))
            report.write_results(out, results)  # a later row that fails loses none of these
    typer.echo(report.markdown([row for _, row in results]))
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
    from dwellwise import Client
    from services.segmentation import objects, tables, volume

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
    from dwellwise import Client
    from dwellwise.localisation import Localisation
    from services.benchmark.figures import gain_curves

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
    client: "Client", names: dict[str, str | None], train: tuple[Path, Path] | None
) -> dict[str, "ScorerInfo"]:
    """By kind: those that are named, and the others trained if there is something to train on."""
    from urllib.parse import quote

    from dwellwise.wire.scorers import ScorerInfo
    from services.files import open_labelled

    found = {}
    for kind, name in names.items():
        if name:
            reply = client.connection.get(f"/scorers/{quote(name, safe='')}")
            found[kind] = ScorerInfo.model_validate(reply)
            if found[kind].kind != kind:
                raise InvalidError(f"--{kind} names a scorer of kind {found[kind].kind}")
            if (state := found[kind].job.state) != "finished":
                raise InvalidError(f"scorer {name!r} is not trained: its job is {state}")
    if train and (missing := [kind for kind in names if kind not in found]):
        specimen = upload_stack(client, "benchmark", open_labelled(*train), None)
        for kind in missing:
            with progress_bar(f"Training benchmark-{kind}") as advance:
                found[kind] = client.train(f"benchmark-{kind}", specimen.id, advance, kind=kind)
    return found
