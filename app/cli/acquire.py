"""`dwellwise instruments`, `reference` and `acquire`."""

from pathlib import Path
from typing import Annotated

import typer
lazy import tifffile

from app.cli.following import follow, report_end, show_session
from app.cli.requests import (
    Assignments,
    BackgroundDwell,
    Dwell,
    FullScans,
    Instrument,
    Name,
    Policy,
    Scorer,
    SettingsFile,
    Share,
    Slices,
    session_request,
)
from app.cli.terminal import AsJson, show, tell
from services.core.errors import ConflictError
lazy from dwellwise import Client
lazy from dwellwise.specimen import Specimen

commands = typer.Typer()


@commands.command()
def instruments(as_json: AsJson = False) -> None:
    """List the microscopes that bridges have announced."""

    with Client() as client:
        found = client.instruments()
    rows = [
        (e.name, "{width} × {height}".format_map(e.capabilities), " ".join(e.queue)) for e in found
    ]
    show(found, as_json, [("NAME", "FRAME", "SESSIONS"), *rows])


@commands.command()
def reference(
    out: Annotated[
        Path | None, typer.Option(help="A new folder for the slices as TIFFs, to paint masks on.")
    ] = None,
    slices: Annotated[int, typer.Option(min=1, max=100, help="How many to acquire.")] = 3,
    name: Name = None,
    instrument: Instrument = None,
    dwell_us: Dwell = None,
    full_scans: FullScans = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Scan a few slices at the full dose, make a specimen of them, and print its id."""

    request = session_request(
        settings,
        assignments,
        instrument,
        name=name,
        slices=slices,
        dwell_us=dwell_us,
        full_scans=full_scans,
        policy="uniform",
    )
    if out:  # before any slice is cut
        out.mkdir(parents=True, exist_ok=True)
        if any(out.iterdir()):
            raise ConflictError(f"{out} is not empty; name a new folder")
    with Client() as client:
        session = client.create_session(**request)
        tell("session", [session.id])
        if (info := follow(session)).state != "finished":
            tell("note", [f"`dwellwise specimens make {session.id}` keeps its finished slices"])
            report_end(info, as_json)
        specimen = session.make_specimen()
        show(specimen.info(), as_json, [[specimen.id]])
        if out:
            _write_slices(specimen, out)


@commands.command()
def acquire(
    scorer: Scorer = None,
    policy: Policy = None,
    scanned_share: Share = None,
    slices: Slices = None,
    name: Name = None,
    instrument: Instrument = None,
    dwell_us: Dwell = None,
    background_dwell_us: BackgroundDwell = None,
    full_scans: FullScans = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
    wait: Annotated[bool, typer.Option(help="Follow it, or return once it has started.")] = True,
    as_json: AsJson = False,
) -> None:
    """Start a session. Exits with 4 if it pauses, and 5 if it is cancelled or fails."""

    chosen = {"scorer": scorer, "policy": policy, "scanned_share": scanned_share, "slices": slices}
    dwells = {"dwell_us": dwell_us, "background_dwell_us": background_dwell_us}
    request = session_request(
        settings, assignments, instrument, name=name, full_scans=full_scans, **chosen, **dwells
    )
    with Client() as client:
        session = client.create_session(**request)
        if not wait:
            return show_session(session.info(), as_json)
        tell("session", [session.id])
        info = follow(session)
        if info.settings["policy"] == "sparse" and info.slices_done:
            tell("note", [f"`dwellwise clean {session.id}` reconstructs the unscanned pixels"])
        return report_end(info, as_json)


def _write_slices(specimen: Specimen, folder: Path) -> None:

    info = specimen.info()
    per_um = 1000 / (info.pixel_size_nm or 1000)
    for index in range(info.slices):
        tifffile.imwrite(
            folder / f"slice_{index:02}.tif",
            specimen.image(index),
            imagej=True,
            resolution=(per_um, per_um),
            metadata={"unit": "um"} if info.pixel_size_nm else {},
        )
