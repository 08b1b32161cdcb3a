"""Runs the real policy and scorer in miniature, and scales up what they spend."""

import math
from collections import Counter
from collections.abc import Sequence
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
from services.numerics.policies.base import SERVER_S, Ask, Policy
from services.numerics.policies.catalogue import make_policy
from services.numerics.policies.rehearsal import Rehearsed, rehearse
from services.numerics.policies.targeted.missed import missed_share
from services.results.forecast.ground import Ground
from services.results.forecast.miniature import Miniature
from services.results.forecast.route import route
from services.results.forecast.spending import Spending, weighted_sum
from services.results.forecast.waiting import Timed, Turn, idle_s

# What a rehearsal skips before each step: sending, checking, syncing and registering the answers.
HANDLING_S = 2.5e-8  # for each pixel of the sector, on two cores
FEWEST_TARGETS = 1000  # labelled pixels a slice, for a share of them to mean something


@dataclass
class _Account:
    """Of one slice of the miniature."""

    spendings: list[Spending] = field(default_factory=list)
    """Scaled to the real frame."""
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
        self._tally, self._idle_s, self._sectors = (
            Counter[str](),
            list[float](),
            len(policy.sectors),
        )
        self._policy = Timed(make_policy(miniature.settings(len(self.stops)), ground.scorer))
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

    def waiting_s(self) -> float:
        """On a real slice. The least counts, as the machine's other work only lengthens it."""
        return min(self._idle_s) + self.spending().commands * SERVER_S

    def unfamiliar(self) -> float:
        return self._mean([each.unfamiliar for each in self._accounts])

    def missed_by_labels(self) -> float | None:
        """None with too few labels."""
        if (targets := self._mean([each.targets for each in self._accounts])) < FEWEST_TARGETS:
            return None
        return self._mean([each.missed for each in self._accounts]) / targets

    def missed_range(self) -> tuple[float, float]:
        """The least and the most that one slice missed of its labels."""
        counted = (each for each in self._accounts if each.targets >= FEWEST_TARGETS)
        shares = [each.missed / each.targets for each in counted]
        return min(shares, default=0), max(shares, default=0)

    def missed_by_scorer(self) -> float:
        missed = missed_share(self._tally, self._settings.miss_rate)
        return missed.predicted if missed else 0.0

    def _mean(self, values: list[float]) -> float:
        return math.sumprod(values, [stop.weight for stop in self.stops])

    def _play(self) -> None:
        for done in rehearse(self._policy, self._scan, len(self.stops)):
            self._book_spending(done, self._accounts[done.slice])
            self._book_outcome(done, self._accounts[done.slice])
            self._book_waiting(done)

    def _scan(self, index: int, rect: Rect, scans: int) -> np.ndarray:
        with self._policy.paused():
            grey, limits = self._face(index).grey, self._settings.instrument.detector_range
            pixels = noisy_mean(grey[rect.area], scans, self._ground.noise, self._rng)
            if limits:
                pixels = pixels.clip(*np.clip(limits, -LARGEST_VALUE, LARGEST_VALUE).tolist())
        return pixels

    def _book_waiting(self, done: Rehearsed) -> None:
        """As if every real sector were like this one."""
        instrument, miniature, sectors = self._settings.instrument, self._miniature, self._sectors
        share = done.sector.pixels / self.last.window.pixels

        def seconds(asks: Sequence[Ask]) -> float:
            works = (miniature.work(ask, done.sector) for ask in asks)
            return sum(instrument.seconds(*work) for work in works) / share / sectors

        pixels = self.last.window.pixels / miniature.share / sectors
        turns = [
            Turn(
                pixels * (took_s / done.sector.pixels + HANDLING_S * bool(round)),
                seconds(step.asks),
                seconds(step.meanwhile),
            )
            for round, (step, took_s) in enumerate(
                zip(done.steps, self._policy.steps_s, strict=True)
            )
        ]
        self._idle_s.append(idle_s(turns, sectors))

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
