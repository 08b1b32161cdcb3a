"""What a session is expected to take, before any beam time.

The policy is rehearsed with the session's own settings, against posteriors that the scorer gave on
labels which it had not learnt from.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from dwellwise.wire.forecasts import Forecast
from dwellwise.wire.sessions import SessionSettings
from services.core.arrays import Arrays
from services.core.errors import InvalidError
from services.core.geometry import Rect
from services.numerics import bins
from services.numerics.policies.base import Policy
from services.numerics.policies.catalogue import make_policy
from services.numerics.policies.rehearsal import Rehearsed, rehearse_sector
from services.numerics.policies.sparse.policy import SparsePolicy
from services.numerics.policies.targeted.missed import missed_share
from services.numerics.policies.targeted.policy import TargetedPolicy
from services.numerics.policies.targeted.trust import CALMING, Trust
from services.numerics.posteriors import maps
from services.numerics.scorers.base import Scorer
from services.numerics.scorers.neural import NeuralScorer, Reading
from services.numerics.scorers.texture import Texture
from services.numerics.scorers.views import View

REHEARSALS = 6
ANSWER_BYTES = 4  # a pixel of a float32 answer; unlit pixels compress away


def forecast(settings: SessionSettings, scorer: Scorer | None) -> Forecast:
    if settings.policy == "interval":
        raise InvalidError("there are forecasts for the targeted, sparse and uniform policies only")
    policy, instrument = make_policy(settings, scorer), settings.instrument
    slices, frame = settings.slices or 1, instrument.height * instrument.width
    commands = len(policy.sectors) * len(instrument.split_scans(settings.full_scans))
    full = {"pixel_scans": settings.full_scans, "commands": commands / frame, "lit": 1, "missed": 0}
    rates, warnings = full, list[str]()
    if isinstance(policy, SparsePolicy):
        lit = policy.pixels / frame
        rates = {"pixel_scans": lit * settings.full_scans, "commands": policy.commands / frame}
        rates |= {"lit": lit, "missed": 1 - lit}
        warnings.append(f"{1 - lit:.0%} of the pixels stay unscanned, targets among them")
    if isinstance(scorer, NeuralScorer) and settings.policy == "targeted":
        rates, warnings = _adaptive_rates(settings, policy, scorer)
        if every := settings.full_slice_every:
            share = -(-slices // every) / slices
            rates = {name: each + share * (full[name] - each) for name, each in rates.items()}

    def hours(per_pixel: dict[str, float]) -> float:
        slice_s = instrument.seconds(per_pixel["pixel_scans"], per_pixel["commands"]) * frame
        return (slices * slice_s + (slices - 1) * settings.cut_time_s) / 3600

    return Forecast(
        hours=hours(rates),
        uniform_hours=hours(full),
        speedup=hours(full) / hours(rates),
        mean_scans=rates["pixel_scans"],
        miss_rate=rates["missed"],
        disk_gb=slices * frame * rates["lit"] * ANSWER_BYTES / 1e9,
        warnings=warnings,
    )


def _adaptive_rates(
    settings: SessionSettings, policy: Policy, scorer: NeuralScorer
) -> tuple[dict[str, float], list[str]]:
    """Per pixel: scans, commands and answered pixels. Also the missed share, and warnings."""
    settings = settings.model_copy(update={"full_slice_every": None})
    samples, rng = scorer.held_out["posteriors"], np.random.default_rng(0)
    sectors = [
        policy.sectors[int(at)] for at in np.linspace(0.5, len(policy.sectors) - 0.5, REHEARSALS)
    ]
    runs: list[Rehearsed] = []
    carried: Arrays = {}
    for index, sector in enumerate([sectors[0], *sectors]):  # the first only settles the outlook
        replay = _Replay.of(scorer, samples[index % len(samples)])
        tissue = ndimage.uniform_filter(rng.standard_normal(sector.shape, np.float32), 9) * 10

        def scan(
            _: int, rect: Rect, scans: int, sector: Rect = sector, tissue: np.ndarray = tissue
        ) -> np.ndarray:
            grain = rng.standard_normal(rect.shape, np.float32)
            return tissue[rect.within(sector).area] + grain * scorer.noise / scans**0.5

        runs.append(
            rehearse_sector(TargetedPolicy(settings, replay).step, scan, index, sector, carried)
        )
        carried = {name: each for name, each in (runs[-1].carry or {}).items() if each.ndim < 2}
        carried |= Trust(alarm=min(1 / (1 - CALMING) / (settings.slices or 1), 1)).to_arrays()
    asks = [ask for run in runs[1:] for ask in run.asks]
    tally: Counter[str] = Counter()
    for run in runs[1:]:
        tally.update(run.tally)
    pixels, missed = (
        sum(sector.pixels for sector in sectors),
        missed_share(tally, settings.miss_rate),
    )
    rates = {
        "pixel_scans": sum(ask.pixel_scans for ask in asks) / pixels,
        "commands": sum(len(settings.instrument.split_scans(ask.scans)) for ask in asks) / pixels,
        "lit": sum(ask.pixel_scans / ask.scans for ask in asks) / pixels,
        "missed": missed.predicted if missed and not settings.trial else 0.0,
    }
    warnings = scorer.warnings()
    if rates["missed"] > settings.miss_rate:
        warnings.append(f"expect to miss {rates['missed']:.1%} of the targets, over `miss_rate`")
    return rates, warnings


@dataclass(frozen=True)
class _Replay(NeuralScorer):
    """Reads any view as one stored posterior, and finds no tissue strange."""

    codes: np.ndarray

    @classmethod
    def of(cls, scorer: NeuralScorer, codes: np.ndarray) -> _Replay:
        lenient = Texture(scorer.texture.centre, scorer.texture.spread + np.inf)
        return cls(**vars(replace(scorer, texture=lenient)), codes=codes)

    def warm_up(self, shape: tuple[int, int]) -> None:
        pass

    def examine(self, view: View, turn: int = 0, where: np.ndarray | None = None) -> Reading:
        rows, columns = view.pixels.shape
        spare = [
            (0, max(want - have, 0))
            for want, have in zip((rows, columns), self.codes.shape, strict=True)
        ]
        log_odds = maps.dequantise(np.pad(self.codes, spare, "wrap")[:rows, :columns])
        return Reading(log_odds, lambda: np.full_like(log_odds[:: bins.BIN, :: bins.BIN], -10))

    def read_places(self, view: View, places: Sequence[Rect]) -> list[np.ndarray]:
        return [self.read(view)[place.area] for place in places]
