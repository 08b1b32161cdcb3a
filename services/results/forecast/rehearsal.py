"""Runs the real policy and scorer in miniature, and scales up what they spend."""

import math
import time
from collections import Counter
from compression import zstd
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from dwellwise.wire.sessions import SessionSettings
from dwellwise.wire.targeted import Doubt
from services.core.arrays import LARGEST_VALUE, pack
from services.core.canvas import Canvas
from services.core.errors import InvalidError
from services.core.geometry import Rect
from services.numerics.noise import noisy_mean
from services.numerics.policies.base import Policy
from services.numerics.policies.catalogue import make_policy
from services.numerics.policies.rehearsal import Rehearsed, rehearse
from services.numerics.policies.targeted.missed import missed_share
from services.results.forecast.ground import Ground
from services.results.forecast.miniature import Miniature
from services.results.forecast.route import route
from services.results.forecast.spending import Spending, weighted_sum

FEWEST_TARGETS = 1000  # labelled pixels a slice, for a share of them to mean something


@dataclass
class _Account:
    """Of one slice of the miniature."""

    spendings: list[Spending] = field(default_factory=list)
    """Scaled to the real frame."""
    computing_s: float = 0.0
    targets: int = 0
    missed: int = 0
    """Labelled pixels, and those of them that got under half the full dose."""
    unfamiliar: float = 0.0
    """The share of the area."""


class Rehearsal:
    def __init__(self, settings: SessionSettings, policy: Policy, ground: Ground) -> None:
        self._settings, self._ground = settings, ground
        self._miniature = miniature = Miniature(settings, policy.sectors)
        self.stops = route(ground.sample, miniature.shape, settings.slices or 1)
        self._face = lru_cache(1)(lambda index: self.stops[index].face())
        self._accounts = [_Account() for _ in self.stops]
        self._tally, self._scanning_s = Counter[str](), np.zeros(2)
        self._rng = np.random.default_rng(0)
        self.last = Canvas(Rect.whole(miniature.shape))
        """The last slice that was rehearsed."""
        self._play()
        if not self.last.scans.any():
            raise InvalidError("the `never` regions leave nothing to scan")

    def spending(self) -> Spending:
        return weighted_sum(
            (stop.weight, each)
            for stop, account in zip(self.stops, self._accounts, strict=True)
            for each in account.spendings
        )

    def computing_s(self) -> float:
        """For a real slice. The quickest was the least disturbed by the server's other work."""
        return min(each.computing_s for each in self._accounts) / self._miniature.share

    def unfamiliar(self) -> float:
        return self._mean([each.unfamiliar for each in self._accounts])

    def missed_by_labels(self) -> float | None:
        """None with too few labels."""
        if (targets := self._mean([each.targets for each in self._accounts])) < FEWEST_TARGETS:
            return None
        return self._mean([each.missed for each in self._accounts]) / targets

    def missed_by_scorer(self) -> float:
        missed = missed_share(self._tally, self._settings.miss_rate)
        return missed.predicted if missed else 0.0

    def _mean(self, values: list[float]) -> float:
        return math.sumprod(values, [stop.weight for stop in self.stops])

    def _play(self) -> None:
        policy = make_policy(self._miniature.settings(len(self.stops)), self._ground.scorer)
        began = _clocks()
        for done in rehearse(policy, self._scan, len(self.stops)):
            account = self._accounts[done.slice]
            account.computing_s += float(min(_clocks() - began - self._scanning_s))
            self._book_spending(done, account)
            self._book_outcome(done, account)
            began, self._scanning_s = _clocks(), np.zeros(2)

    def _scan(self, index: int, rect: Rect, scans: int) -> np.ndarray:
        began = _clocks()
        pixels = noisy_mean(self._face(index).grey[rect.area], scans, self._ground.noise, self._rng)
        if limits := self._settings.instrument.detector_range:
            pixels = pixels.clip(*np.clip(limits, -LARGEST_VALUE, LARGEST_VALUE).tolist())
        self._scanning_s += _clocks() - began
        return pixels

    def _book_spending(self, done: Rehearsed, account: _Account) -> None:
        share = self._miniature.share
        for ask in done.asks:
            parts = len(self._settings.instrument.split_scans(ask.scans))
            work = self._miniature.work(ask, done.sector)
            bits = b"" if ask.mask is None else zstd.compress(np.packbits(ask.mask).tobytes(), 1)
            lit_pixels = parts * work.pixel_scans / ask.scans
            account.spendings.append(Spending(*work, lit_pixels, parts * len(bits) / share))
        if posterior := done.posterior:
            account.spendings.append(Spending(kept_bytes=len(pack(posterior)) / share))

    def _book_outcome(self, done: Rehearsed, account: _Account) -> None:
        area, posterior = done.sector.area, done.posterior or {}
        self.last.total[area], self.last.scans[area] = done.canvas.total, done.canvas.scans
        self._tally.update(done.tally)
        scans = done.canvas.scans[self._face(done.slice).targets[area]]
        scans = scans[scans > 0]  # the others lie in `never` regions
        account.targets += scans.size
        account.missed += int(np.count_nonzero(2 * scans < self._settings.full_scans))
        if "doubt" in posterior:
            unfamiliar = float(np.mean(posterior["doubt"] == Doubt.UNFAMILIAR))
            account.unfamiliar += unfamiliar * done.sector.pixels / self.last.window.pixels


def _clocks() -> np.ndarray:
    """Other programs swell the first, and our own threads the second, so the lesser one counts."""
    return np.array([time.perf_counter(), time.process_time()])
