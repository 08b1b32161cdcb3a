"""A session in miniature: a part of its frame, on which the policy decides as on the whole."""

import math
from collections.abc import Sequence

from dwellwise.wire.instruments import Capabilities, Work
from dwellwise.wire.sessions import SessionSettings
from dwellwise.wire.targeted import Region
from services.core.geometry import Rect
from services.numerics.policies.base import Ask

SHAPES = ((768, 1024), (1152, 1536), (1536, 2048))  # few, as the network is compiled for each
COMMAND_SHARE = 0.02  # of a miniature's time at the full dose, so that several boxes can pay


class Miniature:
    """With masks a command serves a whole sector, so the miniature pays only its share of one.
    Without them each box is a command, whose full cost decides which boxes merge."""

    def __init__(self, settings: SessionSettings, sectors: Sequence[Rect]) -> None:
        self._real, self._sectors = settings, sectors
        self._instrument = instrument = settings.instrument
        self.shape = _shape(instrument, settings.full_scans)
        self._frame = instrument.height, instrument.width
        self.share = math.prod(self.shape) / math.prod(self._frame)
        self._sector_share = min(self.share * len(sectors), 1)

    def settings(self, slices: int) -> SessionSettings:
        """For a rehearsal of so many slices."""
        real, (height, width) = self._real, self.shape
        changes: dict[str, object] = {"height": height, "width": width}
        if self._instrument.masks:
            changes["command_overhead_ms"] = (
                real.instrument.command_overhead_ms * self._sector_share
            )
        return real.model_copy(
            update={
                "instrument": real.instrument.model_copy(update=changes),
                "slices": slices,
                "cut_time_s": 0.0,
                "full_slice_every": None,
                "time_budget_h": real.time_budget_h and slices * self._slice_budget_s() / 3600,
                "always": [self._shrunk(each) for each in real.always],
                "never": [self._shrunk(each) for each in real.never],
            }
        )

    def work(self, ask: Ask, sector: Rect) -> Work:
        """What the real frame needs in place of this question, on a sector of the miniature."""
        instrument, weight = self._instrument, sector.pixels / math.prod(self.shape)
        if ask.mask is None and ask.rect.shape == sector.shape:
            whole = (instrument.work(each.shape, ask.scans) for each in self._sectors)
            return Work(*(weight * sum(each) for each in zip(*whole, strict=True)))
        pixel_scans, commands, lines = instrument.work(ask.rect.shape, ask.scans, ask.mask)
        copies = weight * len(self._sectors) if instrument.masks else 1 / self.share
        return Work(pixel_scans / self.share, commands * copies, lines / self.share)

    def _slice_budget_s(self) -> float:
        real, slices = self._real, self._real.slices or 1
        seconds = ((real.time_budget_h or 0) * 3600 - (slices - 1) * real.cut_time_s) / slices
        if self._instrument.masks:
            return seconds * self.share
        # The survey is charged a whole command, which a real sector shares out.
        return seconds * self.share + self._instrument.seconds(0, 1 - self._sector_share)

    def _shrunk(self, region: Region) -> Region:
        """It keeps its share of the frame."""
        (height, width), (rows, columns) = self._frame, self.shape
        return Region(
            top=region.top * rows // height,
            bottom=-(-region.bottom * rows // height),
            a=region.a * columns // width,
            b=-(-region.b * columns // width),
        )


def _shape(instrument: Capabilities, full_scans: int) -> tuple[int, int]:
    def suffices(shape: tuple[int, int]) -> bool:
        beam_s = instrument.seconds(math.prod(shape) * full_scans, 0)
        return instrument.masks or instrument.seconds(0, 1) <= COMMAND_SHARE * beam_s

    rows, columns = next(filter(suffices, SHAPES), SHAPES[-1])
    if instrument.height * instrument.width <= 1.5 * rows * columns:
        return instrument.height, instrument.width
    return min(rows, instrument.height), min(columns, instrument.width)
