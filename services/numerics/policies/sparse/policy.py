"""A survey, and then either the rest of a regular lattice or rounds of the best segments."""

import math

import numpy as np

from dwellwise.wire.sessions import SessionSettings
from services.core.errors import InvalidError
from services.core.geometry import Rect, rectangles, split_frame
from services.numerics.policies.base import SERVER_S, Ask, Situation, Step
from services.numerics.policies.sparse.choice import LEAST_UNEVENNESS, most_informative, unevenness
from services.numerics.policies.sparse.segments import Segments

ROUNDS = (0.5, 0.6, 1.0)  # the share of the pixels left to spend that each round takes
DOTTED_PX = 4
SHORTEST_SOLID_PX = 128  # bounds the number of questions


class SparsePolicy:
    version = 1

    def __init__(self, settings: SessionSettings) -> None:
        self._settings, instrument = settings, settings.instrument
        self._parts = len(instrument.split_scans(settings.full_scans))
        # No pixel is scanned twice, so nothing could register one command against another.
        self._adapts = settings.adaptive and not instrument.drift_px
        self.sectors = split_frame(
            instrument.height, instrument.width, math.lcm(4, instrument.alignment)
        )
        layouts = [self._segments(sector) for sector in self.sectors]
        self.pixels = sum(each.budget for each in layouts)
        """Scanned on a slice, at most."""
        self.commands = self._parts * sum(map(self._most_asks, layouts))
        """On a slice, at most."""
        self._check_instrument()

    def step(self, situation: Situation) -> Step:
        segments, canvas = self._segments(situation.sector), situation.canvas
        if not situation.answers:
            first = segments.lattice(0 if self._adapts else 1)
            return self._ask(first, round=0 if self._adapts else len(ROUNDS))
        scanned, done = canvas.scans > 0, int(situation.state["round"])
        if not done and unevenness(segments, canvas.image()) < LEAST_UNEVENNESS:
            return self._ask(segments.lattice() & ~scanned, len(ROUNDS))
        for round, share in enumerate(ROUNDS[done:], done + 1):
            pixels = int(share * (segments.budget - np.count_nonzero(scanned)))
            mask, bits = most_informative(
                segments, canvas, self._settings.full_scans, round, pixels
            )
            if mask.any():
                return self._ask(mask, round, bits)
        return Step()

    def _ask(self, mask: np.ndarray, round: int, bits: float | None = None) -> Step:
        if not mask.any():
            return Step()
        scans, state = self._settings.full_scans, {"round": np.array(round)}
        if self._settings.instrument.masks:
            return Step([Ask(Rect.whole(mask.shape), 1, scans, mask, bits)], state=state)
        return Step([Ask(rect, 1, scans) for rect in rectangles(mask)], state=state)

    def _segments(self, sector: Rect) -> Segments:
        settings, instrument, length = self._settings, self._settings.instrument, DOTTED_PX
        if not instrument.masks:  # each is a command, and must be long enough to repay it
            overhead_s = instrument.seconds(0, self._parts) + SERVER_S * self._parts
            length = math.ceil(overhead_s / instrument.seconds(settings.full_scans, 0))
            length = max(length, SHORTEST_SOLID_PX)
        per_row = max(sector.shape[1] // length, 1)
        return Segments(sector.shape, settings.scanned_share, instrument.masks, per_row)

    def _most_asks(self, segments: Segments) -> int:
        if segments.dotted:
            return 1 + len(ROUNDS) * self._adapts
        return segments.budget // segments.shape[1] * (segments.per_row if self._adapts else 1)

    def _check_instrument(self) -> None:
        instrument, scans = self._settings.instrument, self._settings.full_scans
        if instrument.drift_px and not (instrument.masks and self._parts == 1):
            raise InvalidError(
                "on an instrument that drifts, the sparse policy must scan a sector in one "
                f"command: that needs masks, and {scans} scans in one exposure"
            )
        if instrument.masks:
            return
        if instrument.alignment > 1:
            raise InvalidError(
                "without masks the sparse policy scans single lines, but this instrument's "
                f"rectangles are at least {instrument.alignment} lines high"
            )
        sparse_s = instrument.seconds(self.pixels * scans, self.commands)
        uniform_s = instrument.seconds(
            instrument.height * instrument.width * scans, self._parts * len(self.sectors)
        )
        if sparse_s > uniform_s:
            raise InvalidError(
                f"without masks each line is a command of {instrument.command_overhead_ms:g} ms, "
                f"so a sparse slice would take {sparse_s:.3g} s and a uniform one {uniform_s:.3g} "
                "s; lower scanned_share, or choose the uniform policy"
            )
