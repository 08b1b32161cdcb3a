"""The paper's figures for one sector of an `interval` session: triangle, entropy and gain."""

import numpy as np
from sqlalchemy import select

from dwellwise.wire.sessions import SessionSettings
from dwellwise.wire.workflow import CurvePoint, GainCurve, IntervalCurves, Triangle
from models.imaging import QuestionRow
from services.core.errors import ConflictError, NotFoundError
from services.imaging.beliefs import block_probabilities, read_triangle
from services.imaging.kind import IMAGE
from services.imaging.plans import plan_at
from services.imaging.questions import questions_of
from services.imaging.setup import Setup
from services.imaging.slices.layers import SliceLayers
from services.numerics.channels.answers import Gaussian
from services.numerics.channels.information import QuestionType
from services.numerics.policies.interval.readers import reader_for
from services.numerics.policies.interval.strips import Strips
from services.numerics.scorers.base import Scorer
from services.numerics.scorers.neural import NeuralScorer
from services.numerics.scorers.svm import SvmScorer
from services.platform.storage.store import Store

U = np.linspace(0, 1, 51)


def interval_curves(
    store: Store,
    setup: Setup,
    id: str,
    slice: int,
    sector: int,
    strip: int | None,
    until: int | None,
) -> IntervalCurves:
    layers = SliceLayers(store, id, slice)
    if sector >= len(layers.sectors):
        raise NotFoundError(f"a slice has sectors 0 to {len(layers.sectors) - 1}, not {sector}")
    query = questions_of(id, slice, sector).filter_by(status="answered")
    query = query if until is None else query.where(QuestionRow.id <= until)
    columns = [getattr(QuestionRow, name) for name in CurvePoint.model_fields]
    with store.db.read() as db:
        plan = plan_at(db, IMAGE.fetch(db, id), slice)
        if (settings := plan.settings).policy != "interval":
            raise ConflictError(f"the session's policy is {settings.policy}, not interval")
        points = [
            CurvePoint.model_validate(row) for row in db.execute(query.with_only_columns(*columns))
        ]
    place = layers.sectors[sector]
    strips = Strips(settings, place)
    rows, edges = (strips.rows + place.top).tolist(), (strips.columns + place.a).tolist()
    if strip is not None and strip >= strips.shape[0]:
        raise NotFoundError(f"the sector has strips 0 to {strips.shape[0] - 1}, not {strip}")

    read = [each for each in points if each.entropy is not None]
    if strip is None:
        strip = rows.index(read[-1].top) if read else 0
    top, bottom = rows[strip : strip + 2]
    belief = None
    if settings.faithful and (on_strip := [each.id for each in read if each.top == top]):
        with store.db.read() as db:
            stored = db.scalar(
                select(QuestionRow.triangle).filter_by(session_id=id, id=on_strip[-1])
            )
        assert stored is not None
        mass = read_triangle(stored, strips.shape[1])
        belief = mass, max(1 - float(mass.sum()), 0)
    elif not settings.faithful and read and (posterior := layers.posterior(sector)):
        p = block_probabilities(strips, posterior)[strip]
        belief = _runs(p), float(np.prod(1 - p))
    scorer = setup.scorer(settings, plan.scorer_id)
    assert scorer is not None
    return IntervalCurves(
        faithful=settings.faithful,
        tiles=len(layers.sectors),
        strips=strips.shape[0],
        questions=points,
        gains=_gain_curves(settings, scorer),
        triangle=belief
        and Triangle(
            top=top, bottom=bottom, edges=edges, mass=belief[0].tolist(), absent=belief[1]
        ),
    )


def _runs(p: np.ndarray) -> np.ndarray:
    """For independent blocks, the probability that blocks i to j are targets and their two
    neighbours are not. A strip may hold several such runs, so these need not sum to 1."""
    logs, free = np.append(0, np.log(p).cumsum()), np.pad(1 - p, 1, constant_values=1)
    all_targets = np.exp(np.minimum(logs[1:] - logs[:-1, None], 0))
    return np.triu(free[:-2, None] * all_targets * free[2:])


def _gain_curves(settings: SessionSettings, scorer: Scorer) -> list[GainCurve]:
    curves = []
    for k, scans in enumerate(settings.question_scans, 1):
        each = QuestionType(_channel(scorer, scans, settings.faithful), scans, settings.cost_weight)
        best = {"best_u": each.best_u, "best_gain": each.best_gain}
        curves.append(GainCurve(k=k, scans=scans, u=U.tolist(), gain=each.gain(U).tolist(), **best))
    return curves


def _channel(scorer: Scorer, scans: int, faithful: bool) -> Gaussian:
    """Of an interval's answer in Algorithm 1, and otherwise of one block's."""
    if isinstance(scorer, SvmScorer):
        noise = float(scorer.levels[0].noise * (scorer.levels[0].scans / scans) ** 0.5)
        if faithful:
            return scorer.levels[int(scorer.level_index(noise))].gaussian
    else:
        assert isinstance(scorer, NeuralScorer)
        noise = scorer.noise / scans**0.5
    return Gaussian(0, 1, float(reader_for(scorer).separation(np.array(noise))), 1)
