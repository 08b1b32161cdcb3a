"""`dwellwise calibrate`."""

import signal
from argparse import ArgumentTypeError
from pathlib import Path
from tomllib import TOMLDecodeError
from typing import Annotated

import typer

from app.cli.stacks import DataBar, positive, print_notes
lazy from dwellwise import InstrumentError, cli
lazy from services.calibration.live import calibrate_live
lazy from services.calibration.pairs import Pairs
lazy from services.calibration.result import Calibration
lazy from services.core.errors import InvalidError

commands = typer.Typer()


@commands.command()
def calibrate(
    fast: Annotated[Path | None, typer.Argument(help="Fast scans: a file or a folder.")] = None,
    slow: Annotated[Path | None, typer.Argument(help="Slow scans of the same fields.")] = None,
    adapter: Annotated[
        str | None, typer.Option(help="Scan with this adapter instead of reading files.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="A TOML file of the adapter's options.")
    ] = None,
    option: Annotated[
        list[str] | None,
        typer.Option("--option", "-o", metavar="NAME=VALUE", help="An option of the adapter."),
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

    if out and (out.is_dir() or not out.parent.is_dir()):
        raise typer.BadParameter(f"{out} cannot be written", param_hint="--out")
    if adapter and not (fast or scan_time_ns or fast_dwell_ns or data_bar):
        calibration = _live(adapter, config, option or [])
    elif fast and slow and not (adapter or config or option):
        pairs = Pairs(fast, slow, data_bar)
        calibration = pairs.calibrate(scan_time_ns, fast_dwell_ns)
        print_notes(pairs.fast.notes + pairs.slow.notes)
        if calibration.scan_time_ns is None:
            print_notes(["the files give no dwell time, so one scan means one fast image"])
    else:
        raise typer.BadParameter("give FAST and SLOW, or else only --adapter and its options")
    text = calibration.model_dump_json(indent=2)
    typer.echo(text)
    if out:
        out.write_text(text + "\n")


def _live(adapter: str, config: Path | None, options: list[str]) -> Calibration:

    # As exceptions, so that the beam is blanked on the way out.
    for number in (getattr(signal, name) for name in cli.STOP_SIGNALS if hasattr(signal, name)):
        signal.signal(number, signal.default_int_handler)
    try:
        return calibrate_live(cli.open_adapter(adapter, config, map(cli.parse_option, options)))
    except (ArgumentTypeError, InstrumentError, TOMLDecodeError) as error:
        raise InvalidError(str(error)) from error
