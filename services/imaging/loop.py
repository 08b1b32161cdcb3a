"""The loop: propose → record → scan → store → score → update.

An instrument scans and stores through `Exchange`. The rest is here. An answer is acknowledged as
soon as it is on disk; the policy's step follows in its own transaction, so the instrument scans on
while we compute. Sectors step in a fixed order and a step sees only its own rounds' answers, so a
run asks the same questions however its answers were timed, and whenever it crashed.
"""

from sqlalchemy import bindparam, delete, func, select, update

from dwellwise.wire.sessions import SessionSettings
from models.imaging import PolicyStateRow, QuestionRow, SectorRow
from models.sessions import PosteriorRow, SessionRow
from services.core.arrays import pack
from services.imaging import flaws
from services.imaging.beliefs import belief_after
from services.imaging.costs import review_costs
from services.imaging.kind import usage_of
from services.imaging.misses import book_misses
from services.imaging.plans import Policies
from services.imaging.questions import issue
from services.imaging.situations import OPEN_SECTORS, Due, Situations
from services.imaging.strays import Reaction
from services.numerics.policies.base import Policy, Step
from services.platform.storage.database import Transaction
from services.platform.storage.store import Store, fetch
from services.sessions.states import set_state, warn

_OF_SECTOR = {
    table: delete(table)
    .filter_by(session_id=bindparam("session_id"), sector=bindparam("sector"))
    .execution_options(synchronize_session=False)
    for table in (PolicyStateRow, PosteriorRow)
}
_STATE = _OF_SECTOR[PolicyStateRow].filter_by(slice=bindparam("slice"), role="state")


def add_sectors(db: Transaction, session: SessionRow, policy: Policy) -> None:
    for index, sector in enumerate(policy.sectors):
        db.add(SectorRow(session_id=session.id, index=index, **sector._asdict()))
    _open_sectors(db, session)


class Loop:
    def __init__(
        self, store: Store, session_id: str, settings: SessionSettings, policies: Policies
    ) -> None:
        self._store, self._settings, self._policies = store, settings, policies
        self._situations = Situations(
            store, session_id, policies.version, settings.instrument.drift_px
        )

    def step(self) -> bool:
        """Take the next step if its answers are in, and say whether they were."""
        if (due := self._situations.next_due()) is None:
            return False
        reaction = None
        if due.strays:
            with self._store.db.read() as db:
                reaction = Reaction(db, due.session, self._settings, due.strays)
            if reaction.surveys_anew:
                return self._survey_anew(due, reaction)
        return self._take(due, reaction)

    def _survey_anew(self, due: Due, reaction: Reaction) -> bool:
        if reaction.must_wait:
            return False
        with self._store.db.write() as db:
            if session := _advanced(db, due):
                reaction.carry_out(db, session)
                _open_sectors(db, session)
        return True

    def _take(self, due: Due, reaction: Reaction | None) -> bool:
        step = self._policies.step(due)
        if step.debris and due.is_beam_busy and self._settings.instrument.confirms:
            return False  # the sector may start again, and no question is ever withdrawn
        slice, state = due.situation.slice, step.state if due.ordered is None else None
        bundles = {(slice, "state"): state, (slice + 1, "carried"): step.carry}
        written = {key: arrays for key, arrays in bundles.items() if arrays is not None}
        packed = {key: pack(arrays) for key, arrays in written.items()}
        posterior = None if step.posterior is None else pack(step.posterior)
        with self._store.db.write() as db:
            if (session := _advanced(db, due)) is None:
                return True
            if reaction:
                reaction.carry_out(db, session)
            sector = db.merge(due.sector, load=False)
            if step.debris and flaws.restarts_for_debris(
                db, session, sector, self._settings, step.debris
            ):
                return True
            with db.no_autoflush:  # so that each row is written once
                self._save(db, session, sector, packed, posterior)
                self._record(db, session, due, step)
            self._propose(db, session, sector, due, step)
        self._situations.committed(due, written)
        return True

    def _save(
        self,
        db: Transaction,
        session: SessionRow,
        sector: SectorRow,
        packed: dict[tuple[int, str], bytes],
        posterior: bytes | None,
    ) -> None:
        here, slice = {"session_id": session.id, "sector": sector.index}, session.slices_done
        if (slice + 1, "carried") in packed:  # tidy now, as the cut waits for the last step
            db.execute(_OF_SECTOR[PolicyStateRow].where(PolicyStateRow.slice >= slice), here)
            if posterior:
                db.execute(_OF_SECTOR[PosteriorRow].filter_by(slice=slice), here)
        elif sector.round and packed:
            db.execute(_STATE, here | {"slice": slice})
        for (read_on, role), arrays in packed.items():
            version = self._policies.version
            db.add(PolicyStateRow(**here, slice=read_on, role=role, version=version, arrays=arrays))
        if posterior:
            db.add(PosteriorRow(**here, slice=slice, round=sector.round, arrays=posterior))

    def _record(self, db: Transaction, session: SessionRow, due: Due, step: Step) -> None:
        is_shifted = any(p.shift_rows or p.shift_columns for parts in due.answered for p in parts)
        if due.answered and (step.scores or is_shifted or self._settings.instrument.drift_px):
            scored = zip(due.answered, step.scores or [None] * len(due.answered), strict=True)
            kept = ("session_id", "id", "shift_rows", "shift_columns")
            belief = belief_after(self._settings, due.situation.sector, step)
            rows = [
                {name: getattr(part, name) for name in kept} | {"score": score} | belief
                for parts, score in scored
                for part in parts
            ]
            db.execute(update(QuestionRow), rows)
        for message in step.warnings:
            warn(db, session, message)
        if step.tally:
            book_misses(db, session, self._settings, due.situation.sector, step.tally)

    def _propose(
        self, db: Transaction, session: SessionRow, sector: SectorRow, due: Due, step: Step
    ) -> None:
        awaited = bool(step.asks or due.situation.pending)
        sweep = flaws.is_sweep_due(db, session, sector)
        sector.round += 1
        for asks, round in ((step.asks, sector.round), (step.meanwhile, sector.round + awaited)):
            for ask in asks:
                for question in issue(ask, session, sector, round, self._settings.instrument):
                    question.sweep, sweep = sweep, False
                    db.add(question)
        if step.carry is not None:
            sector.is_new_face = step.is_new_face
        if awaited or step.meanwhile:
            sector.turn = session.version
            return
        sector.turn, sector.done = None, True
        _tidy_sector(db, session, sector)
        if not _open_sectors(db, session):
            _finish_slice(db, session, self._settings)


def _advanced(db: Transaction, due: Due) -> SessionRow | None:
    """The session at its next version, unless it has changed since the step was computed."""
    session = fetch(db, SessionRow, due.session.id, lock=True)
    if session.version != due.session.version or session.state != "running":
        return None
    session.version += 1
    return session


def _open_sectors(db: Transaction, session: SessionRow) -> bool:
    """Keep the first few unfinished sectors in play, and say whether any is left."""
    query = select(SectorRow).filter_by(session_id=session.id, done=False).order_by(SectorRow.index)
    sectors = db.scalars(query.limit(OPEN_SECTORS)).all()
    for sector in sectors:
        if sector.turn is None:
            sector.turn = -1  # a first step needs no answers, so it goes ahead of those that do
    return bool(sectors)


def _tidy_sector(db: Transaction, session: SessionRow, sector: SectorRow) -> None:
    """A finished sector keeps only its last posterior, and what it carries to the next slice."""
    here = {"session_id": session.id, "sector": sector.index, "slice": session.slices_done}
    last = db.scalar(select(func.max(PosteriorRow.id)).filter_by(**here))
    db.execute(delete(PosteriorRow).filter_by(**here).where(PosteriorRow.id != last))
    db.execute(delete(PolicyStateRow).filter_by(**here))


def _finish_slice(db: Transaction, session: SessionRow, settings: SessionSettings) -> None:
    reason = flaws.judge_cut(db, session, settings)
    review_costs(db, session, settings.instrument)
    session.slices_done += 1
    done = {f"{k}_done": v for k, v in session.tally.items() if k in ("pixel_scans", "planned_s")}
    session.tally = session.tally | done
    usage = usage_of(session, settings)
    session.saved_s = usage.uniform_s - usage.instrument_s
    sectors = update(SectorRow).filter_by(session_id=session.id)
    db.execute(sectors.values(done=False, round=0, restarts=0))
    _open_sectors(db, session)
    if session.slices_done >= session.slices:
        set_state(db, session, "finished")
    elif reason:
        set_state(db, session, "paused", reason)
