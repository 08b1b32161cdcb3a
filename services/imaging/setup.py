"""From a request to the exact settings of a run, and from those to its policy."""

from typing import Any

from dwellwise.wire.instruments import Bridged, Noise, Simulated
from dwellwise.wire.sessions import SCORED_POLICIES, SessionRequest, SessionSettings
from services.core.errors import InvalidError, NotFoundError
from services.imaging.instrument.registry import InstrumentRegistry
from services.numerics.dwell import in_scans
from services.numerics.noise import paper_noise
from services.numerics.policies.base import Policy
from services.numerics.policies.catalogue import make_policy
from services.numerics.policies.sectors import chosen_side
from services.numerics.policies.targeted.policy import check_budget
from services.numerics.scorers.base import Scorer
from services.numerics.scorers.catalogue import builtin_scorer
from services.specimens.stacks import Specimens
from services.training.registry import ScorerRegistry

SYNTHETIC_SLICES = 5
SYNTHETIC_SCORER = "builtin:synthetic"  # lets a bridge or a script scan the synthetic tissue
MOST_COMMANDS = 1000  # for one question's dose
PIXEL_SIZE_TOLERANCE = 1.35  # training stretches its crops by about this much


class Setup:
    def __init__(
        self, specimens: Specimens, scorers: ScorerRegistry, instruments: InstrumentRegistry
    ) -> None:
        self._specimens, self._scorers, self._instruments = specimens, scorers, instruments

    def resolve(self, request: SessionRequest) -> tuple[SessionSettings, str | None]:
        """Fill in every default that depends on the server. Also returns the scorer's id."""
        try:
            defaults = self._defaults(request)
        except NotFoundError as error:
            raise InvalidError(str(error)) from error
        filled = request.model_dump() | defaults
        filled |= in_scans(request, defaults.get("instrument", request.instrument))
        settings = SessionRequest.model_validate(
            filled | _precautions(request, filled["full_scans"])
        )
        settings = settings.model_copy(update={"tile_px": chosen_side(settings)})
        self.check_regions(settings)
        check_budget(settings)
        _check_commands(settings)
        return settings, self.scorer_id(settings)

    @staticmethod
    def check_regions(settings: SessionSettings) -> None:
        for region in (*settings.always, *settings.never):
            if region.bottom > settings.instrument.height or region.b > settings.instrument.width:
                raise InvalidError(f"the region {region} reaches outside the frame")

    def scorer_id(self, settings: SessionSettings) -> str | None:
        """Of the trained scorer that the settings name, which must suit their pixel size."""
        if settings.scorer is None or settings.scorer == SYNTHETIC_SCORER:
            return None
        try:
            scorer = self._scorers.info(settings.scorer)
        except NotFoundError as error:
            raise InvalidError(str(error)) from error
        trained, scanned = scorer.pixel_size_nm, settings.instrument.pixel_size_nm
        if trained and scanned and max(trained / scanned, scanned / trained) > PIXEL_SIZE_TOLERANCE:
            raise InvalidError(
                f"scorer {settings.scorer!r} learnt from {trained:g} nm pixels, but these "
                f"are {scanned:g} nm; train one on slices of that size"
            )
        return scorer.id

    def scorer(self, settings: SessionSettings, scorer_id: str | None) -> Scorer | None:
        instrument = settings.instrument
        if scorer_id:
            return self._scorers.load(scorer_id)
        synthetic = isinstance(instrument, Simulated) and instrument.specimen is None
        if (
            synthetic or settings.scorer == SYNTHETIC_SCORER
        ) and settings.policy in SCORED_POLICIES:
            return builtin_scorer("svm" if settings.policy == "interval" else "neural")
        return None

    def policy(self, settings: SessionSettings, scorer_id: str | None) -> Policy:
        return make_policy(settings, self.scorer(settings, scorer_id))

    def _defaults(self, request: SessionRequest) -> dict[str, Any]:
        instrument = request.instrument
        if isinstance(instrument, Bridged):
            if given := sorted(instrument.model_fields_set - {"driver", "name"}):
                raise InvalidError(
                    f"the bridge declares the instrument's limits; leave out {given}"
                )
            instrument = Bridged.model_validate(
                self._instruments.info(instrument.name).capabilities | {"name": instrument.name}
            )
            if "full_scans" not in request.model_fields_set and not request.dwell_us:
                raise InvalidError(
                    f"state the dose in dwell_us or full_scans. One scan on {instrument.name} is "
                    f"{instrument.scan_time_ns:g} ns a pixel, so a dwell time of 2 µs is "
                    f"{max(round(2000 / instrument.scan_time_ns), 1)} scans"
                )
            return {"slices": request.slices or 1, "instrument": instrument}
        if not isinstance(instrument, Simulated):
            return {"slices": request.slices or 1}
        if instrument.specimen is None:
            instrument = instrument.model_copy(update={"noise": instrument.noise or Noise()})
            return {"slices": request.slices or SYNTHETIC_SLICES, "instrument": instrument}
        info = self._specimens.info(instrument.specimen)
        frame = {"height": info.height, "width": info.width}
        for side in instrument.model_fields_set & frame.keys():
            if getattr(instrument, side) != frame[side]:
                raise InvalidError(f"the specimen's {side} is {frame[side]}; leave `{side}` out")
        if (request.slices or 0) > info.slices:
            raise InvalidError(f"the specimen has only {info.slices} slices")
        first = self._specimens.images(info.id)[0]
        known = {
            "noise": instrument.noise or paper_noise(first),
            "pixel_size_nm": instrument.pixel_size_nm or info.pixel_size_nm,
        }
        instrument = instrument.model_copy(update=frame | known)
        return {"slices": request.slices or info.slices, "instrument": instrument}


def _check_commands(settings: SessionSettings) -> None:
    if (commands := len(settings.instrument.split_scans(settings.full_scans))) > MOST_COMMANDS:
        raise InvalidError(
            f"this instrument needs {commands} commands to give {settings.full_scans} scans, and "
            f"the limit is {MOST_COMMANDS}; lower full_scans, or declare a longer max_dwell_ns or "
            "frame integration"
        )


def _precautions(request: SessionRequest, full_scans: int) -> dict[str, object]:
    instrument = request.instrument
    fallible = instrument.confirms or isinstance(instrument, Bridged)
    if isinstance(instrument, Simulated):
        fallible = bool(instrument.faults)  # and a noiseless phantom would only raise false alarms
    return {
        "check_frames": fallible if request.check_frames is None else request.check_frames,
        "damage_limit_scans": request.damage_limit_scans or 2 * full_scans,
    }
