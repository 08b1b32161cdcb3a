"""Finds adapters: the ones that ship here, and any that a package offers by entry point."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import EntryPoint, entry_points

from dwellwise.instrument import Instrument, InstrumentError

GROUP = "dwellwise.instruments"


def find_adapter(name: str, options: Mapping[str, object]) -> Callable[[], Instrument]:
    """`name` is an entry point's, or `module:factory`. Never take it from a request.

    The result imports the adapter when it is called, as a vendor's library may tie itself to the
    thread that imports it.
    """
    if ":" in name:
        return partial(_build, EntryPoint(name, name, GROUP), options)
    installed = entry_points(group=GROUP)
    if name not in installed.names:
        raise InstrumentError(f"there is no adapter {name!r}; installed: {sorted(installed.names)}")
    return partial(_build, installed[name], options)


def _build(entry: EntryPoint, options: Mapping[str, object]) -> Instrument:
    instrument = entry.load()(**options)
    if not isinstance(instrument, Instrument):
        raise InstrumentError(
            f"{entry.value} lacks one of capabilities, scan, advance, blank and close"
        )
    return instrument
