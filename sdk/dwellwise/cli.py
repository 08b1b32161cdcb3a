"""The commands of an instrument PC. They use argparse, so that the SDK stays light."""

import argparse
import json
import logging
import re
import signal
import sys
import threading
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from dwellwise import local
from dwellwise.adapters import find_adapter
from dwellwise.bridge import Bridge
from dwellwise.conformance import conform
from dwellwise.connection import Connection, DwellwiseError
from dwellwise.hardware import Hardware
from dwellwise.instrument import InstrumentError
from dwellwise.outbox import DiskOutbox
from dwellwise.wire.instruments import INSTRUMENT_NAME

# SIGBREAK is what Windows sends on Ctrl-Break, and SIGHUP what a closed terminal sends elsewhere.
STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parser().parse_args(argv)
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("dwellwise").setLevel(logging.INFO)
    try:
        arguments.run(arguments)
    except (DwellwiseError, InstrumentError, OSError, tomllib.TOMLDecodeError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("interrupted")


def _parser() -> argparse.ArgumentParser:
    adapter = argparse.ArgumentParser(add_help=False)
    adapter.add_argument("adapter", help="an installed adapter's name, or MODULE:FACTORY")
    adapter.add_argument("--config", type=Path, help="a TOML file of the adapter's options")
    adapter.add_argument(
        "-o",
        "--option",
        type=parse_option,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="one option of the adapter; the value is JSON or plain text",
    )
    parser = argparse.ArgumentParser(prog="dwellwise", description="Connect a microscope.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    bridge = commands.add_parser("bridge", parents=[adapter], help="serve a server's sessions")
    bridge.add_argument("--name", type=_name, required=True, help="what sessions call it")
    bridge.add_argument("--url", help="the server (default: DWELLWISE_URL)")
    bridge.add_argument("--ca-file", type=Path, help="trust this authority's certificates alone")
    bridge.add_argument(
        "--state-dir",
        type=Path,
        help="for its memory of cuts and unsent answers (default: ~/.dwellwise/bridges/NAME)",
    )
    bridge.add_argument(
        "--replace", metavar="ID", help="take the instrument over from this bridge, on another PC"
    )
    bridge.set_defaults(run=_bridge)

    kit = commands.add_parser("conform", parents=[adapter], help="check an adapter, with the beam")
    kit.add_argument("--cut", action="store_true", help="also cut one slice off the specimen")
    kit.set_defaults(run=_conform)
    return parser


def parse_option(text: str) -> tuple[str, object]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def _name(text: str) -> str:
    if not re.fullmatch(INSTRUMENT_NAME, text):
        raise argparse.ArgumentTypeError("use up to 64 letters, digits, '_', '.' and '-'")
    return text


def open_adapter(name: str, config: Path | None, options: Iterable[tuple[str, object]]) -> Hardware:
    configured = tomllib.loads(config.read_text("utf-8-sig")) if config else {}
    if ":" in name:
        sys.path.append(str(Path.cwd()))  # an adapter in the making is a file, not yet a package
    return Hardware(find_adapter(name, configured | dict(options)))


def _bridge(arguments: argparse.Namespace) -> None:
    state_dir = arguments.state_dir or local.home() / "bridges" / arguments.name
    with (
        closing(Connection(arguments.url, None, arguments.ca_file)) as connection,
        closing(DiskOutbox(state_dir)) as outbox,  # first, so that a twin never touches the beam
        _stop_requests() as stop,
        open_adapter(arguments.adapter, arguments.config, arguments.option) as hardware,
    ):
        Bridge(connection, arguments.name, hardware, outbox, stop, arguments.replace).run()


def _conform(arguments: argparse.Namespace) -> None:
    failed = False
    with (
        _stop_requests() as stop,
        open_adapter(arguments.adapter, arguments.config, arguments.option) as hardware,
    ):
        for finding in conform(hardware, arguments.cut):
            print(finding, flush=True)
            failed |= finding.outcome == "FAIL"
            if stop.is_set():
                raise KeyboardInterrupt
    if failed:
        sys.exit(1)


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """The first signal asks for a stop after the scan or cut under way; a second interrupts."""
    stop, asked = threading.Event(), False

    def on_signal(*_: object) -> None:
        nonlocal asked
        if asked:
            raise KeyboardInterrupt
        asked = True
        # The interrupted code may hold the event's lock, so another thread sets it.
        threading.Thread(target=stop.set).start()

    numbers = [getattr(signal, name) for name in STOP_SIGNALS if hasattr(signal, name)]
    # One that is ignored, as under nohup, stays so.
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, on_signal) for number in heeded}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
