"""What a sector expects of its next slice, from its last ones, and so how it will spend."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dwellwise.wire.sessions import SessionSettings
from services.core.arrays import Arrays
from services.core.geometry import Rect
from services.numerics.policies.base import READING_S, SERVER_S
from services.numerics.policies.targeted.ladder import LADDERS, choose_ladder, rungs
from services.numerics.policies.targeted.pricing import BOX_POWER, MASK_POWER, Price, choose_price
from services.numerics.scorers.views import CELL

MEMORY = 0.75  # how much of the outlook survives each slice
LOOK_SAVES = 0.1  # of a thin slice's cost
AHEAD_WASTES = 0.05  # likewise
LOOKING_RUNG = 0.2  # of a command; the look that it gives the scorer repays the rest
MASK_SURVEY, BOX_SURVEY = 0.055, 0.3  # of a slice's cost
HURRY = 5  # times what a reading is taken to cost
CLUMSY_PX = 100_000  # that could get the full dose in the time of one command
SURVEY_NOISE = 1.2  # of a cell, in units of contrast


@dataclass(frozen=True)
class Outlook:
    census: np.ndarray
    """Of recent final posteriors. It starts as the scorer's, on its held-out labels."""
    noise: float
    """`Levels.noise`."""
    cost: float
    """Of a recent slice in scans per pixel, commands included; 0 before the first."""
    change: float
    """Between recent slices: `memory.Link.change`."""

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Outlook:
        return cls(arrays["census"], *arrays["outlook"].tolist())

    def to_arrays(self) -> Arrays:
        figures = [self.noise, self.cost, self.change]
        return {"census": self.census, "outlook": np.array(figures)}

    def after(self, slice: Outlook) -> Outlook:
        return replace(
            slice,
            census=MEMORY * self.census + (1 - MEMORY) * slice.census,
            cost=MEMORY * (self.cost or slice.cost) + (1 - MEMORY) * slice.cost,
        )


class Terms:
    """A sector's costs and limits, in scans per pixel."""

    def __init__(
        self, settings: SessionSettings, sector: Rect, outlook: Outlook, is_hurried: bool
    ) -> None:
        self._settings, self._outlook = settings, outlook
        self._reading_s = READING_S * (HURRY if is_hurried else 1)
        instrument = settings.instrument
        # A command under a mask has about as many runs as the sector has lines, or more.
        lines = sector.shape[0] if instrument.masks else 0
        self._scan_s = instrument.seconds(sector.pixels, 0)
        self.overhead = instrument.seconds(0, 1, lines) / self._scan_s
        self.allowance = allowance(settings)
        # Before the first slice, guess that a top-up takes twice the targets' area.
        self.cost = outlook.cost or settings.full_scans / 15 + 5 * self.overhead

    def adapting_pays(self) -> bool:
        """Whether a survey and top-ups should beat the full dose everywhere."""
        full = self._settings.full_scans
        uniform = full + self.overhead * len(self._settings.instrument.split_scans(full))
        if uniform > self.allowance:
            return True
        instrument = self._settings.instrument
        # So slow a command leaves lone targets out, which the cost does not show.
        is_clumsy = not instrument.masks and instrument.seconds(0, 1) > instrument.seconds(
            CLUMSY_PX * full, 0
        )
        if self._outlook.cost:
            cost = self._outlook.cost + READING_S / instrument.seconds(1, 0)
            return cost < (0.6 if is_clumsy else 0.9) * uniform
        return self.overhead < 0.05 * uniform and not is_clumsy

    def reading_pays(self, readings: int, change: float) -> bool:
        """Whether one more reading of the sector saves more time than it takes."""
        instrument = self._settings.instrument
        # The more the last slice has told, the less is left for a look to tell.
        share = LOOK_SAVES * (1 + 4 * min(change, 1)) / readings
        return share * instrument.seconds(self.cost, 0) > self._reading_s

    def scanning_ahead_pays(self, change: float) -> bool:
        """Whether it hides more of the wait for a reading than its wrong guesses cost."""
        settings = self._settings
        wasted_s = (
            AHEAD_WASTES * (1 + 4 * min(change, 1)) * settings.instrument.seconds(self.cost, 0)
        )
        return (
            settings.instrument.masks and not settings.time_budget_h and wasted_s < self._reading_s
        )

    def survey_scans(self) -> int:
        settings, outlook = self._settings, self._outlook
        # What the scorer needs, which is more where the last slice is no help.
        needed = (outlook.noise / CELL / SURVEY_NOISE * (1 + 0.4 * min(outlook.change, 1))) ** 2
        # What the slice can afford. A box drawn wrong costs a command to mend; a mask does not.
        afforded = self.cost * (MASK_SURVEY if settings.instrument.masks else BOX_SURVEY)
        scans = min(math.sqrt(needed * afforded), settings.full_scans / 4, self.allowance / 4)
        return max(
            settings.instrument.split_scans(max(round(scans), 1))[0], settings.background_scans
        )

    def doses_and_price(self, survey: int, is_ahead: bool) -> tuple[np.ndarray, Price]:
        settings, census = self._settings, self._outlook.census
        doses = rungs(LADDERS[-2], survey, settings.full_scans)

        def priced(doses: np.ndarray, fixed: float) -> Price:
            # Only a plan can tell what boxes cost, so that is fitted to the budget instead.
            masks = settings.instrument.masks
            limits = (self.allowance, MASK_POWER) if masks else (math.inf, BOX_POWER)
            return choose_price(census, doses, settings.miss_rate, fixed, *limits)

        if not settings.instrument.masks:
            # Most of what boxes cost is their corners and commands, which no pixel's dose explains.
            return doses, priced(doses, 0.7 * self.cost)
        price, drifts = priced(doses, len(doses) * self.overhead), settings.instrument.drift_px > 0
        rung = self.overhead + SERVER_S / self._scan_s
        if self.reading_pays(1, self._outlook.change):
            rung = LOOKING_RUNG * self.overhead
        doses = choose_ladder(census, price, survey, rung, drifts, is_ahead)
        return doses, priced(doses, len(doses) * self.overhead)


def allowance(settings: SessionSettings) -> float:
    """The scans per pixel, commands included, that the time budget leaves for each slice."""
    if settings.time_budget_h is None:
        return math.inf
    slices, instrument = settings.slices or 1, settings.instrument
    seconds = (settings.time_budget_h * 3600 - (slices - 1) * settings.cut_time_s) / slices
    return seconds / instrument.seconds(instrument.height * instrument.width, 0)
