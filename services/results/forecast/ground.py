"""Chooses what a forecast is rehearsed on, and says what it had to assume."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from dwellwise.wire.forecasts import ForecastRequest
from dwellwise.wire.instruments import Noise, Simulated
from dwellwise.wire.scorers import ScorerRequest
from dwellwise.wire.sessions import SessionSettings
from dwellwise.wire.specimens import SpecimenInfo
from services.core.errors import InvalidError, NotFoundError
from services.core.geometry import Rect
from services.core.stored import as_stored
from services.imaging.setup import Setup
from services.numerics.noise import paper_noise
from services.numerics.scorers.base import Scorer
from services.numerics.scorers.catalogue import builtin_scorer
from services.results.forecast.sample import Sample, SpecimenSample, SyntheticSample
from services.specimens.paint import Paintings
from services.specimens.stacks import Specimens
from services.training.registry import ScorerRegistry

PAPER_SCANS = 600  # the full dose that the paper's noise goes with
NO_TISSUE = (
    "the scorer's training slices are not on this server, so these figures are for the synthetic "
    "tissue and its own scorer; name a specimen or give a stack to get yours"
)
SEEN_BEFORE = (
    "the scorer has learnt from the rehearsed slices, so expect more misses and more time on new "
    "tissue; for a fairer forecast, name another specimen or give a stack"
)


@dataclass(frozen=True)
class Ground:
    scorer: Scorer
    sample: Sample
    noise: Noise
    """Of one scan, in the sample's units."""
    noise_source: str
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Grounds:
    setup: Setup
    specimens: Specimens
    paintings: Paintings
    scorers: ScorerRegistry

    def choose(
        self, request: ForecastRequest, settings: SessionSettings, scorer_id: str | None
    ) -> Ground:
        instrument, scorer = settings.instrument, self.setup.scorer(settings, scorer_id)
        assert scorer
        taught = self.scorers.info(scorer_id).settings if scorer_id else {}
        simulator = instrument if isinstance(instrument, Simulated) else None
        info = self._named(simulator.specimen if simulator else request.specimen)
        if not (info or simulator) and "specimen" in taught:
            with suppress(NotFoundError):
                info = self.specimens.info(taught["specimen"])
        is_seen = bool(info and info.id == taught.get("specimen"))
        warnings, noise = [SEEN_BEFORE] * is_seen, request.noise

        sample: Sample
        if info:
            labels = taught.get("target_labels"), taught.get("background_labels")
            slices = (settings.slices or 1) if simulator else info.slices
            sample = SpecimenSample(self.specimens, self.paintings, info, slices, *labels)
        else:
            shape = settings.slices or 1, instrument.height, instrument.width
            sample = SyntheticSample(simulator.seed if simulator else 0, shape)
            if scorer_id and not simulator:
                scorer, warnings, noise = builtin_scorer("neural"), [NO_TISSUE], None

        if info:
            self._check(info, sample, settings)
        if simulator:
            noise, source = simulator.noise or Noise(), "is the simulator's"
        elif noise:
            scans = (request.noise_dwell_ns or instrument.scan_time_ns) / instrument.scan_time_ns
            noise, source = _for_one_scan(noise, scans), "is as given"
        elif is_seen and (noise := as_stored(ScorerRequest, taught).noise):
            source = "is the one that training was given"
        else:
            noise = _for_one_scan(paper_noise(_glimpse(sample)), settings.full_scans / PAPER_SCANS)
            source = "is assumed to leave an error of about 3% at the full dose"
        return Ground(scorer, sample, noise, source, warnings)

    def _named(self, id: str | None) -> SpecimenInfo | None:
        try:
            return self.specimens.info(id) if id else None
        except NotFoundError as error:
            raise InvalidError(str(error)) from error

    def _check(self, info: SpecimenInfo, sample: Sample, settings: SessionSettings) -> None:
        """The specimen must suit the scorer's pixel size, and the detector's range."""
        limits = settings.instrument.detector_range
        if limits and not limits[0] <= (grey := np.median(_glimpse(sample))) <= limits[1]:
            raise InvalidError(
                f"the grey levels of {sample.title} lie around {grey:g}, outside the instrument's "
                f"detector_range of {limits[0]:g} to {limits[1]:g}; give slices from this detector"
            )
        pixels = settings.instrument.model_copy(update={"pixel_size_nm": info.pixel_size_nm})
        self.setup.scorer_id(settings.model_copy(update={"instrument": pixels}))


def _for_one_scan(noise: Noise, scans: float) -> Noise:
    """From the noise of a mean of so many."""
    louder = {"slope": noise.slope * scans**0.5, "intercept": noise.intercept * scans**0.5}
    return noise.model_copy(update=louder)


def _glimpse(sample: Sample) -> np.ndarray:
    _, rows, columns = sample.shape
    middle = Rect.whole((min(rows, 1024), min(columns, 1024)))
    return sample.face(0, middle.moved((rows - middle.bottom) // 2, (columns - middle.b) // 2)).grey
