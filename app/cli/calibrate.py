"""`dwellwise calibrate`."""

import json
import signal
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.stacks import DataBar, positive, print_notes

if TYPE_CHECKING:
    from services.calibration.result import Calibration

commands = typer.Typer()


@commands.command()
def calibrate(
    fast: Annotated[Path | None, typer.Argument(help="Fast scans: a file or a folder.")] = None,
    slow: Annotated[Path | None, typer.Argument(help="Slow scans of the same fields.")] = None,
    adapter: Annotated[
        str | None, typer.Option(help="Scan with this adapter instead of reading files.")
    ] = None,
    option: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="An option of the adapter.")
    ] = None,
    scan_time_ns: Annotated[
        float | None,
        typer.Option(callback=positive, help="One scan's dwell. [default: the fast files']"),
    ] = None,
    fast_dwell_ns: Annotated[
        float | None, typer.Option(callback=positive, help="[default: what the files say]")
    ] = None,
    data_bar: DataBar = None,
    out: Annotated[Path | None, typer.Option(help="Also write the result to this file.")] = None,
) -> None:
    """Measure noise, from FAST and SLOW images or an --adapter, and print it as JSON."""
    from services.calibration.pairs import Pairs

    if out and (out.is_dir() or not out.parent.is_dir()):
        raise typer.BadParameter(f"{out} cannot be written", param_hint="--out")
    if adapter and not (fast or scan_time_ns or fast_dwell_ns or data_bar):
        calibration = _live(adapter, option or [])
    elif fast and slow and not (adapter or option):
        pairs = Pairs(fast, slow, data_bar)
        calibration = pairs.calibrate(scan_time_ns, fast_dwell_ns)
        print_notes(pairs.fast.notes + pairs.slow.notes)
        if calibration.scan_time_ns is None:
            print_notes(["the files give no dwell time, so one scan means one fast image"])
    else:
        raise typer.BadParameter("give FAST and SLOW, or else only --adapter and its --option")
    text = calibration.model_dump_json(indent=2)
    typer.echo(text)
    if out:
        out.write_text(text + "\n")


def _live(adapter: str, options: list[str]) -> "Calibration":
    from dwellwise.adapters import find_adapter
    from dwellwise.instrument import InstrumentError
    from services.calibration.live import calibrate_live
    from services.errors import InvalidError

    # As an exception, so that the beam is blanked on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return calibrate_live(find_adapter(adapter, dict(map(_key_and_value, options))))
    except InstrumentError as error:
        raise InvalidError(str(error)) from error


def _key_and_value(option: str) -> tuple[str, object]:
    key, equals, text = option.partition("=")
    if not equals:
        raise typer.BadParameter(f"{option!r} is not KEY=VALUE", param_hint="--option")
    with suppress(ValueError):
        return key, json.loads(text)
    return key, text
