"""`dwellwise forecast`: what would I save?"""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from app.cli.requests import (
    Assignments,
    BackgroundDwell,
    Dwell,
    FullScans,
    Instrument,
    Policy,
    Scorer,
    SettingsFile,
    Share,
    Slices,
    session_request,
)
from app.cli.stacks import DataBar, PixelSize, cost, positive, print_notes
from app.cli.terminal import AsJson, dose, duration, plain, saving, show, tell
lazy from dwellwise import Client
lazy from dwellwise.wire.forecasts import Forecast, PixelType
lazy from dwellwise.wire.specimens import SpecimenInfo
lazy from services.calibration.result import Calibration
lazy from services.files import open_labelled, open_stack
lazy from services.numerics.stretches import stretches

commands = typer.Typer()

COSTS = ("scan_time_ns", "command_overhead_ms", "line_overhead_us")


@commands.command()
def forecast(
    stack: Annotated[
        Path | None, typer.Argument(help="Well-scanned slices like yours: a file or a folder.")
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(help="STACK's masks, on which the misses are counted.")
    ] = None,
    specimen: Annotated[
        str | None, typer.Option(metavar="ID", help="Slices on the server, in place of STACK.")
    ] = None,
    scorer: Scorer = None,
    dwell_us: Dwell = None,
    background_dwell_us: BackgroundDwell = None,
    full_scans: FullScans = None,
    slices: Slices = None,
    fields: Annotated[int | None, typer.Option(min=1, help="Frames a slice. [default: 1]")] = None,
    cut_time_s: Annotated[float | None, typer.Option(callback=cost, help="[default: 0]")] = None,
    frame: Annotated[
        str | None, typer.Option(metavar="WIDTHxHEIGHT", help="In pixels. [default: the slices']")
    ] = None,
    masks: Annotated[
        bool | None,
        typer.Option("--masks/--rectangles", help="What it can scan. [default: rectangles]"),
    ] = None,
    scan_time_ns: Annotated[
        float | None, typer.Option(callback=positive, help="Its shortest dwell. [default: 50]")
    ] = None,
    command_overhead_ms: Annotated[
        float | None, typer.Option(callback=cost, help="[default: 50]")
    ] = None,
    line_overhead_us: Annotated[
        float | None, typer.Option(callback=cost, help="[default: 0]")
    ] = None,
    drift_px: Annotated[int | None, typer.Option(min=0, help="[default: 0]")] = None,
    calibration: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Noise and costs, from `calibrate`.")
    ] = None,
    instrument: Instrument = None,
    preview: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw a slice's image and dose.")
    ] = None,
    policy: Policy = None,
    scanned_share: Share = None,
    pixel_size_nm: PixelSize = None,
    data_bar: DataBar = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Estimate what adapting would save, on your own slices. Nothing is scanned."""

    if stack and specimen:
        raise typer.BadParameter("give STACK or --specimen, not both")
    if not stack and (labels or data_bar is not None):
        raise typer.BadParameter("--labels and --data-bar need STACK")
    if preview and (preview.suffix.lower() != ".png" or not preview.parent.is_dir()):
        raise typer.BadParameter("name a .png file in a folder that exists", param_hint="--preview")
    request = session_request(
        settings,
        assignments,
        instrument,
        "external" if stack or specimen or frame or calibration else "simulated",
        scorer=scorer,
        policy=policy,
        scanned_share=scanned_share,
        slices=slices,
        dwell_us=dwell_us,
        background_dwell_us=background_dwell_us,
        full_scans=full_scans,
        fields=fields,
        cut_time_s=cut_time_s,
        preview=bool(preview),
    )
    declared = request["instrument"]
    stated = dict(zip(COSTS, (scan_time_ns, command_overhead_ms, line_overhead_us), strict=True))
    declared |= _given(stated | {"masks": masks, "drift_px": drift_px}) | _frame(frame)
    if not stack:
        declared |= _given({"pixel_size_nm": pixel_size_nm})
    if calibration:
        _add_calibration(request, Calibration.load(calibration))
    with Client() as client:
        if stack:
            with _uploaded(client, request, stack, labels, data_bar, pixel_size_nm) as info:
                expected = _forecast_on(client, request, info)
        else:
            expected = _forecast_on(client, request, _info(client, specimen))
    _report(expected, preview, as_json)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _frame(text: str | None) -> dict[str, int]:
    if text is None:
        return {}
    if not (sides := re.fullmatch(r"\s*([0-9]{1,9})\s*[xX×]\s*([0-9]{1,9})\s*", text)):
        raise typer.BadParameter(f"{text!r} is not like 4096x3072", param_hint="--frame")
    return {"width": int(sides[1]), "height": int(sides[2])}


def _add_calibration(request: dict[str, Any], measured: Calibration) -> None:
    """What is stated in other ways, or declared by a bridge, goes before it."""
    if "noise" not in request:
        request |= {"noise": measured.noise, "noise_dwell_ns": measured.scan_time_ns}
    if request["instrument"]["driver"] != "bridge":
        costs = measured.model_dump(include=set(COSTS), exclude_none=True)
        request["instrument"] = costs | request["instrument"]


def _info(client: Client, specimen: str | None) -> SpecimenInfo | None:
    return client.specimen(specimen).info() if specimen else None


@contextmanager
def _uploaded(
    client: Client,
    request: dict[str, Any],
    path: Path,
    labels: Path | None,
    data_bar: int | None,
    pixel_size_nm: float | None,
) -> Iterator[SpecimenInfo]:
    """Only the slices that will be rehearsed, and only for as long as that takes."""
    labelled = open_labelled(path, labels, data_bar) if labels else None
    stack = labelled.images if labelled else open_stack(path, data_bar)
    chosen = [index for run in stretches(len(stack)) for index in run]
    images = [stack[index] for index in chosen]
    masks = [labelled.masks[index] for index in chosen] if labelled else None
    print_notes(labelled.notes if labelled else stack.notes)
    request.setdefault("slices", len(stack))
    pixel_type = images[0].dtype.name
    if request["instrument"]["driver"] != "simulated" and pixel_type in get_args(PixelType):
        request.setdefault("pixel_type", pixel_type)
    name = plain(path.resolve().name or path)[:200]
    info = client.upload_specimen(name, images, masks, pixel_size_nm or stack.pixel_size_nm)
    try:
        yield info
    finally:
        client.delete_specimen(info.id)


def _forecast_on(client: Client, request: dict[str, Any], info: SpecimenInfo | None) -> Forecast:
    declared = request["instrument"]
    if info and declared["driver"] == "simulated":
        declared["specimen"] = info.id
    elif info:
        request = {"slices": info.slices} | request | {"specimen": info.id}
        if declared["driver"] == "external":
            request["instrument"] = {"width": info.width, "height": info.height} | declared
    elif declared["driver"] == "external" and not declared.keys() & {"width", "height"}:
        raise typer.BadParameter("give --frame, or slices to take it from")
    return client.forecast(**request)


def _report(expected: Forecast, preview: Path | None, as_json: bool) -> None:
    def hours(amount: float, **parts: float) -> str:
        named = [f"{duration(3600 * each)} {name}" for name, each in parts.items() if each]
        return duration(3600 * amount) + f", with {' and '.join(named)}" * bool(named)

    gb, cutting = expected.disk_gb, {"of cutting": expected.cutting_hours}
    facts = {
        "time": hours(
            expected.hours, **cutting, **{"waiting for the server": expected.waiting_hours}
        ),
        "uniform scanning": hours(expected.uniform_hours, **cutting),
        "speed-up": f"{expected.speedup:.2f}×, with "
        + saving(3600 * (expected.uniform_hours - expected.hours)),
        "full dose": f"{expected.dwell_us:g} µs a pixel",
        "mean dose": dose(expected.mean_dwell_us or 0, expected.mean_scans),
        "missed": f"{expected.miss_rate:.1%} of target pixels",
        "disk": f"{gb:,.1f} GB" if gb >= 1 else f"{1000 * gb:.1f} MB",
    }
    if preview and expected.preview:
        preview.write_bytes(base64.b64decode(expected.preview))
        facts["preview"] = str(preview)
    elif preview:
        tell("note", ["only the targeted policy has a preview"])
    show(expected.model_dump(exclude={"preview"}), as_json, facts.items())
    if not as_json:
        lines = [expected.verdict, "Every figure is an estimate.", *expected.basis]
        typer.echo("\n" + "\n".join(plain(line) for line in lines if line))
    tell("warning", expected.warnings)
