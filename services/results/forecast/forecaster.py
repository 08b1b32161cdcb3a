"""From a request to its forecast."""

import base64
from dataclasses import dataclass, field

from dwellwise.wire.forecasts import Forecast, ForecastRequest
from dwellwise.wire.instruments import Capabilities, Simulated
from dwellwise.wire.sessions import SessionSettings
from services.core.canvas import Canvas
from services.core.errors import InvalidError
from services.core.geometry import Rect
from services.imaging.setup import Setup
from services.numerics.dwell import dose_warnings
from services.numerics.policies.base import Policy
from services.numerics.policies.sparse.policy import SparsePolicy
from services.numerics.policies.targeted.policy import check_budget
from services.platform.storage.store import Store
from services.results.forecast import disk
from services.results.forecast.ground import Ground, Grounds
from services.results.forecast.preview import draw_preview
from services.results.forecast.rehearsal import Rehearsal
from services.results.forecast.spending import Spending, full_dose, sparse, weighted_sum
from services.results.forecast.verdict import judge

SHORTEST_SCAN_NS = 0.01  # far below any beam; the arithmetic breaks down near 0
UNSTEADY = 0.2  # of the targets
NOTABLY_UNFAMILIAR = 0.1  # of the area


@dataclass(frozen=True)
class _Expected:
    """Of an average slice of one field."""

    spending: Spending
    missed: float = 0.0
    basis: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    shown: Canvas | None = None
    unfamiliar: float = 0.0


class Forecaster:
    def __init__(self, store: Store, setup: Setup, grounds: Grounds) -> None:
        self._store, self._setup, self._grounds = store, setup, grounds

    def forecast(self, request: ForecastRequest) -> Forecast:
        if request.policy == "interval":
            raise InvalidError(
                "there are forecasts for the targeted, sparse and uniform policies only"
            )
        settings, scorer_id = self._setup.resolve(request.session())
        if settings.instrument.scan_time_ns < SHORTEST_SCAN_NS:
            raise InvalidError(f"a forecast needs a scan_time_ns of {SHORTEST_SCAN_NS:g} or more")
        settings = _for_one_field(settings, request.fields)
        policy = self._setup.policy(settings, scorer_id)
        if settings.policy == "targeted":
            ground = self._grounds.choose(request, settings, scorer_id)
            expected = _rehearsed(settings, policy, ground)
        elif isinstance(policy, SparsePolicy):
            expected = _sparse(settings, policy)
        else:
            expected = _Expected(
                full_dose(settings.instrument, policy.sectors, settings.full_scans)
            )
        return self._totals(request, settings, expected)

    def _totals(
        self, request: ForecastRequest, settings: SessionSettings, expected: _Expected
    ) -> Forecast:
        instrument, spending, full = settings.instrument, expected.spending, settings.full_scans
        frame = Rect(0, instrument.height, 0, instrument.width)
        frames, cutting_hours = (settings.slices or 1) * request.fields, _cutting_hours(settings)
        hours = (
            cutting_hours + frames * (spending.scanning_s(instrument) + spending.waiting_s) / 3600
        )
        uniform_s = full_dose(instrument, [frame], full).scanning_s(instrument)
        uniform_hours = cutting_hours + frames * uniform_s / 3600
        pixel_type = disk.pixel_type(request, instrument)
        disk_gb = frames * disk.stored_bytes(spending, pixel_type) / 1e9
        warnings = dose_warnings(settings) + expected.warnings
        if disk_gb > (free_gb := self._store.blobs.free_bytes() / 1e9):
            warnings.append(
                f"the run needs about {disk_gb:,.1f} GB, and the server's disk has {free_gb:,.1f} "
                "GB free; it would pause when the disk is full"
            )
        forecast = Forecast(
            hours=hours,
            waiting_hours=frames * spending.waiting_s / 3600,
            cutting_hours=cutting_hours,
            uniform_hours=uniform_hours,
            speedup=uniform_hours / hours,
            mean_scans=spending.pixel_scans / frame.pixels,
            mean_dwell_us=instrument.dwell_us(spending.pixel_scans / frame.pixels),
            dwell_us=instrument.dwell_us(full),
            miss_rate=expected.missed,
            disk_gb=disk_gb,
            basis=[_described(instrument, pixel_type), *expected.basis],
            warnings=warnings,
        )
        extras: dict[str, object] = {}
        if settings.policy == "targeted" and not settings.trial:
            extras["pays"], extras["verdict"] = judge(
                forecast, settings, spending, expected.unfamiliar
            )
        if request.preview and expected.shown:
            png = draw_preview(expected.shown, instrument, full)
            extras["preview"] = base64.b64encode(png).decode()
        return forecast.model_copy(update=extras)


def _cutting_hours(settings: SessionSettings) -> float:
    return ((settings.slices or 1) - 1) * settings.cut_time_s / 3600


def _for_one_field(settings: SessionSettings, fields: int) -> SessionSettings:
    """The fields share out what the cuts leave of a time budget."""
    if settings.time_budget_h is None:
        return settings
    cutting = _cutting_hours(settings)
    budget_h = cutting + (settings.time_budget_h - cutting) / fields
    check_budget(shared := settings.model_copy(update={"time_budget_h": budget_h}))
    return shared


def _described(instrument: Capabilities, pixel_type: str) -> str:
    return (
        f"The instrument scans {'masks' if instrument.masks else 'rectangles'} on a frame of "
        f"{instrument.width} × {instrument.height} {pixel_type} pixels. A scan takes "
        f"{instrument.scan_time_ns:g} ns, a command {instrument.command_overhead_ms:.4g} ms and a "
        f"line {instrument.line_overhead_us:.4g} µs, and it drifts by {instrument.drift_px} px."
    )


def _sparse(settings: SessionSettings, policy: SparsePolicy) -> _Expected:
    instrument = settings.instrument
    left = 1 - policy.pixels / (instrument.height * instrument.width)
    warning = f"{left:.0%} of the pixels stay unscanned, targets among them"
    return _Expected(sparse(instrument, policy, settings.full_scans), left, warnings=[warning])


def _rehearsed(settings: SessionSettings, policy: Policy, ground: Ground) -> _Expected:
    instrument, slices = settings.instrument, settings.slices or 1
    rehearsal = Rehearsal(settings, policy, ground)
    spending, labelled = rehearsal.spending(), rehearsal.missed_by_labels()
    if not isinstance(instrument, Simulated):
        spending = spending._replace(waiting_s=rehearsal.waiting_s())
    missed = rehearsal.missed_by_scorer() if labelled is None else labelled
    if settings.trial:  # the scorer's figure is then what adapting would have missed
        missed = 0.0
    if every := settings.full_slice_every:
        share, full = -(-slices // every) / slices, settings.full_scans
        parts = (1 - share, spending), (share, full_dose(instrument, policy.sectors, full))
        spending, missed = weighted_sum(parts), (1 - share) * missed
    warnings = ground.warnings + ground.scorer.summary()["warnings"]
    if (unfamiliar := rehearsal.unfamiliar()) > NOTABLY_UNFAMILIAR:
        warnings.append(
            f"the scorer finds {unfamiliar:.0%} of this tissue unfamiliar, which then gets the "
            "full dose; check the noise, or train on slices like these"
        )
    if missed > settings.miss_rate:
        warnings.append(f"expect to miss {missed:.1%} of the targets, over `miss_rate`")
    least, most = rehearsal.missed_range()
    if most - least > UNSTEADY:
        warnings.append(
            f"single slices missed from {least:.0%} to {most:.0%} of their targets, so the figure "
            "for the misses is rough" + "; allow more time" * bool(settings.time_budget_h)
        )
    rows, columns = rehearsal.last.window.shape
    basis = [
        f"The policy was rehearsed on {ground.sample.title}, in {len(rehearsal.stops)} "
        f"frame{'s' * (len(rehearsal.stops) > 1)} of {columns} × {rows} pixels.",
        f"The noise {ground.noise_source}.",
        "The misses are the scorer's own belief, as there are no labels to count them on."
        if labelled is None
        else "The misses are counted on the tissue's labels.",
    ]
    return _Expected(spending, missed, basis, warnings, rehearsal.last, unfamiliar)
