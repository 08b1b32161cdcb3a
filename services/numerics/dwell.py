"""Doses as microscopists state them: a dwell time on each pixel."""

from pydantic import ValidationError

from dwellwise.wire.base import MAX_SCANS
from dwellwise.wire.instruments import Capabilities
from dwellwise.wire.sessions import DWELLS, SessionRequest, SessionSettings
from services.core.errors import InvalidError

USUAL_DWELL_US = (0.05, 100.0)


def in_scans(request: SessionRequest, instrument: Capabilities) -> dict[str, int | None]:
    """The settings that take the place of the request's dwell times."""
    found: dict[str, int | None] = dict.fromkeys(DWELLS)
    for name, other in DWELLS.items():
        if (dwell_us := getattr(request, name)) is None:
            continue
        scans = round(min(dwell_us / instrument.dwell_us(1), MAX_SCANS + 1))
        if not 1 <= scans <= MAX_SCANS:
            raise InvalidError(
                f"{name} is {dwell_us:g}, but this instrument gives from "
                f"{instrument.dwell_us(1):g} to {instrument.dwell_us(MAX_SCANS):g} µs"
            )
        if other in request.model_fields_set and getattr(request, other) != scans:
            raise InvalidError(
                f"{name} of {dwell_us:g} is {scans} scans on this instrument, but {other} is "
                f"{getattr(request, other)}; give only one of them"
            )
        found[other] = scans
    try:  # only now can the doses be compared with each other
        SessionRequest.model_validate(request.model_dump() | found)
    except ValidationError as error:
        raise InvalidError(error.errors()[0]["msg"].removeprefix("Value error, ")) from error
    return found


def dose_warnings(settings: SessionSettings) -> list[str]:
    dwell_us, (least, most) = settings.instrument.dwell_us(settings.full_scans), USUAL_DWELL_US
    if least <= dwell_us <= most:
        return []
    return [
        f"the full dose is {dwell_us:g} µs a pixel, and microscopes mostly use {least:g} to "
        f"{most:g} µs; check the dose and the instrument's scan_time_ns"
    ]
