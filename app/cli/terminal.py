"""How commands speak: text that stays text, tables, JSON and exit codes."""

import json
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Annotated

import typer
lazy from pydantic_core import to_jsonable_python

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


class Exit(IntEnum):
    """Besides 0, and the 2 of a mistyped command."""

    REFUSED = 1
    UNREACHABLE = 3
    PAUSED = 4
    STOPPED = 5
    MISSES = 6
    INTERRUPTED = 130


def plain(text: object) -> str:
    """Spells out what a terminal would obey instead of showing."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(text))


def tell(kind: str, messages: Iterable[object]) -> None:
    """On standard error, so that a pipe gets the result alone."""
    for message in messages:
        typer.echo(f"{kind}: {plain(message)}", err=True)


def show(result: object, as_json: bool, rows: Iterable[Sequence[object]]) -> None:
    """The result as JSON, or else the rows in columns."""

    if as_json:
        return typer.echo(json.dumps(to_jsonable_python(result)))
    cells = [["" if cell is None else plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        typer.echo("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
    return None


def duration(seconds: float) -> str:
    for unit, length in (("h", 3600), ("min", 60)):
        if abs(seconds) >= length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.1f} s"


def dose(dwell_us: float, scans: float) -> str:
    return f"{dwell_us:.3g} µs a pixel ({round(scans, 1):g} scan{'s' * (scans != 1)})"


def saving(seconds: float) -> str:
    return f"{duration(abs(seconds))} {'lost' if seconds < 0 else 'saved'}"
