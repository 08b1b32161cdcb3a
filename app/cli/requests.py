"""The options that make up a session's request."""

import json
import math
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.stacks import positive
lazy from dwellwise.wire.sessions import DWELLS

Name = Annotated[str | None, typer.Option(help="What lists call it.")]
Scorer = Annotated[str | None, typer.Option(help="A scorer's name or id.")]
Policy = Annotated[
    str | None, typer.Option(help="targeted, interval, sparse or uniform. [default: targeted]")
]
Share = Annotated[
    str | None,
    typer.Option(metavar="SHARE", help="Of the pixels, for the sparse policy. [default: 0.25]"),
]
Slices = Annotated[int | None, typer.Option(min=1, help="How many to acquire.")]
Dwell = Annotated[
    float | None,
    typer.Option(callback=positive, help="The full dose, in µs a pixel. A bridge needs it stated."),
]
BackgroundDwell = Annotated[
    float | None,
    typer.Option(callback=positive, help="The least dose, in µs a pixel. [default: one scan]"),
]
FullScans = Annotated[
    int | None, typer.Option(min=1, help="The full dose in scans instead. [default: 600]")
]
Instrument = Annotated[
    str | None, typer.Option(metavar="NAME", help="A bridge's name. [default: the simulated SEM]")
]
SettingsFile = Annotated[
    Path | None, typer.Option("--settings", metavar="FILE", help="A session's request, as JSON.")
]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Any setting, as full_scans=400 or instrument.seed=2."
    ),
]


def session_request(
    file: Path | None,
    assignments: list[str] | None,
    bridge: str | None,
    driver: str = "simulated",
    /,
    **options: object,
) -> dict[str, Any]:
    """Options override `--set`, which overrides the file. The server checks the whole.

    `driver` is for an instrument that names none.
    """
    request = _read(file) if file else {}
    for assignment in assignments or ():
        _assign(request, assignment)
    instrument = _section(request, "instrument")
    instrument |= {"driver": "bridge", "name": bridge} if bridge else {}
    instrument.setdefault("driver", driver)
    given = {name: value for name, value in options.items() if value is not None}
    for dwell, scans in DWELLS.items():  # an option overrides a dose in either unit
        if given.keys() & {dwell, scans}:
            request = {name: value for name, value in request.items() if name not in (dwell, scans)}
    return request | given


def _parse(text: str | bytes) -> Any:
    """A number that JSON cannot carry onward goes as text, for the server to refuse by name."""
    return json.loads(
        text, parse_constant=str, parse_float=lambda s: float(s) if math.isfinite(float(s)) else s
    )


def _read(file: Path) -> dict[str, Any]:
    try:
        request = _parse(file.read_bytes())
    except ValueError as error:
        raise typer.BadParameter(f"it is not JSON: {error}", param_hint="--settings") from None
    if not isinstance(request, dict):
        raise typer.BadParameter("it must hold one JSON object", param_hint="--settings")
    return request


def _assign(request: dict[str, Any], assignment: str) -> None:
    key, equals, text = assignment.partition("=")
    if not (key and equals):
        raise typer.BadParameter(f"{assignment!r} is not KEY=VALUE", param_hint="--set")
    *sections, name = key.split(".")
    for section in sections:
        request = _section(request, section)
    try:
        request[name] = _parse(text)
    except ValueError:
        request[name] = text


def _section(request: dict[str, Any], name: str) -> dict[str, Any]:
    if not isinstance(section := request.setdefault(name, {}), dict):
        raise typer.BadParameter(f"{name!r} must be a JSON object, not {section!r}")
    return section
