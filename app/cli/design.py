"""`dwellwise design kspace` and `dwellwise design scan`."""

import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from app.cli.progress import progress_bar
from app.cli.requests import Name
from app.cli.terminal import AsJson, Exit, show, tell
lazy from dwellwise import Client, npy
lazy from dwellwise.kspace import KspaceSession, upload_series
lazy from dwellwise.wire.kspace import Assumptions, KspaceInfo, Reading
lazy from services.mri.masks import make_design, require_lines, write_mask
lazy from services.mri.reading import Series

commands = typer.Typer()
design = typer.Typer(help="Choose an MRI scan's phase-encode lines.", no_args_is_help=True)
commands.add_typer(design, name="design")

MASK_SUFFIXES = (".npy", ".cfl")
LOOK_S = 0.3


class Holds(StrEnum):
    image = "image"
    kspace = "kspace"


Lines = Annotated[int, typer.Option(min=1, max=1024, help="How many lines to take in all.")]
Content = Annotated[
    Holds | None,
    typer.Option(
        help="What the files hold. [default: real values are an image; complex ones are k-space "
        "if more of their energy than of their transform's lies near the origin]"
    ),
]
SliceAxis = Annotated[
    int | None, typer.Option(min=0, max=2, help="The axis of a 3D array that counts slices.")
]
Transpose = Annotated[bool, typer.Option("--transpose", help="Swap the lines and the readout.")]
SmoothPhase = Annotated[bool, typer.Option(help="Let a line tell of its mirror image too.")]
Wavelets = Annotated[bool, typer.Option("--wavelets", help="Assume sparse wavelet details too.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1)]


@design.command()
def kspace(
    files: Annotated[
        list[Path],
        typer.Argument(help="Fully sampled images or k-space: .npy, NIfTI, .cfl, PNG or TIFF."),
    ],
    lines: Lines,
    out: Annotated[Path, typer.Option(help="MASK.npy, or BART's MASK.cfl.")],
    slices: Annotated[int, typer.Option(min=1, help="How many of each file to design on.")] = 3,
    content: Content = None,
    slice_axis: SliceAxis = None,
    transpose: Transpose = False,
    smooth_phase: SmoothPhase = True,
    wavelets: Wavelets = False,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Design a reusable mask, with no server: one bool for each row of the centred k-space."""

    _require_writable(out, MASK_SUFFIXES, "--out", files)
    reading = Reading(content=content and content.value, slice_axis=slice_axis, transpose=transpose)
    stacks = [Series(file, reading) for file in files]
    tell("note", (f"{stack.file}: {note}" for stack in stacks for note in stack.notes))
    require_lines(lines, [(str(stack.file), stack.height) for stack in stacks])
    settings = Assumptions(lines=lines, smooth_phase=smooth_phase, wavelets=wavelets, seed=seed)
    with progress_bar("Designing") as advance:
        made = make_design(stacks, slices, settings, advance)
    write_mask(made.lines, made.height, out)
    used = [
        ("slices", f"{', '.join(map(str, numbers)) or 'none'} of {file}")
        for file, numbers in zip(files, made.slices, strict=True)
    ]
    show(made, as_json, [("mask", out), ("lines", f"{lines} of {made.height}"), *used])


@design.command()
def scan(
    lines: Lines,
    file: Annotated[
        Path | None, typer.Argument(help="What to scan. [default: a head phantom]")
    ] = None,
    slice: Annotated[int | None, typer.Option(min=0, help="[default: the middle one]")] = None,
    noise: Annotated[float, typer.Option(help="To add, as a share of the bright level.")] = 0,
    batch: Annotated[int, typer.Option(help="Lines in each question.")] = 1,
    name: Name = None,
    out: Annotated[Path | None, typer.Option(help="Write the mask: MASK.npy or MASK.cfl.")] = None,
    image: Annotated[Path | None, typer.Option(help="Write the reconstruction: IMAGE.npy.")] = None,
    content: Content = None,
    slice_axis: SliceAxis = None,
    transpose: Transpose = False,
    smooth_phase: SmoothPhase = True,
    wavelets: Wavelets = False,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Run a session on the server's simulated scanner, choosing each line from those before."""

    for path, suffixes, option in ((out, MASK_SUFFIXES, "--out"), (image, (".npy",), "--image")):
        if path:
            _require_writable(path, suffixes, option, [file] if file else [])
    with Client() as client:
        scanner: dict[str, object] = {"slice": slice, "noise": noise}
        if file:
            reading = {"slice_axis": slice_axis, "transpose": transpose}
            series = upload_series(client, file, content=content and content.value, **reading)
            tell("note", (f"{file}: {note}" for note in series.notes))
            scanner["series"] = series.id
        assumed = {"smooth_phase": smooth_phase, "wavelets": wavelets, "seed": seed}
        session = KspaceSession.create(
            client, lines=lines, batch=batch, name=name, instrument=scanner, **assumed
        )
        info = _follow(session)
        if out and info.state == "finished":
            write_mask(info.measured, info.settings.instrument.height, out)
        if image and info.state == "finished":
            image.write_bytes(npy.dumps(session.layer()))
    rows = [("id", info.id), ("state", f"{info.state}: {info.reason}")]
    rows.append(("lines", f"{len(info.measured)} of {info.settings.instrument.height}"))
    if info.scanner and info.scanner.result:
        rows.append(("PSNR", f"{info.scanner.result['psnr_db']:.1f} dB against the full scan"))
    show(info, as_json, rows)
    if info.state != "finished":
        raise typer.Exit(Exit.PAUSED if info.state == "paused" else Exit.STOPPED)


def _follow(session: KspaceSession) -> KspaceInfo:
    """Until its scanner stops."""
    with progress_bar("Scanning") as advance:
        while (info := session.info()).scanner and info.scanner.state in ("queued", "running"):
            advance(len(info.measured) / info.settings.lines)
            time.sleep(LOOK_S)
        advance(len(info.measured) / info.settings.lines)
    return info


def _require_writable(
    path: Path, suffixes: tuple[str, ...], option: str, inputs: list[Path]
) -> None:
    """Before the work, and not after it."""
    if path.suffix not in suffixes:
        raise typer.BadParameter(f"{path} must end in {' or '.join(suffixes)}", param_hint=option)
    if path.is_dir() or not path.parent.is_dir():
        raise typer.BadParameter(f"{path} cannot be written", param_hint=option)
    sources = [f.with_suffix(".cfl") if f.suffix in ("", ".hdr") else f for f in inputs]
    if path.resolve() in map(Path.resolve, sources):
        raise typer.BadParameter(f"{path} is an input, and would be lost", param_hint=option)
