"""The loop: propose → record → scan → store → score → update.

An instrument scans and stores through `Exchange`. The rest is here. An answer is acknowledged as
soon as it is on disk; the policy's step follows in its own transaction, so the instrument scans on
while we compute. Tiles step in a fixed order and a step sees only its own rounds' answers, so a run
asks the same questions however its answers were timed, and whenever it crashed.
"""

from sqlalchemy import delete, func, select, update

from dwellwise.wire.sessions import SessionRequest
from models.acquisition import PolicyStateRow, QuestionRow, TileRow
from models.sessions import EventRow, PosteriorRow, SessionRow
from services.acquisition.beliefs import belief_after
from services.acquisition.changes import Policies
from services.acquisition.questions import issue
from services.acquisition.report import usage_of
from services.acquisition.situations import Due, Situations
from services.acquisition.turns import in_turn
from services.arrays import pack
from services.policies.base import Policy, Step
from services.sessions import add_to_tally, set_state
from services.storage.database import Transaction
from services.storage.store import Store, fetch

OPEN_TILES = 3  # one under the beam, one being scored, one waiting for either


def add_tiles(db: Transaction, session: SessionRow, policy: Policy) -> None:
    for index, tile in enumerate(policy.tiles):
        db.add(TileRow(session_id=session.id, index=index, **tile._asdict()))
    _open_tiles(db, session)


class Loop:
    def __init__(
        self, store: Store, session_id: str, settings: SessionRequest, policies: Policies
    ) -> None:
        self._store, self._settings, self._policies = store, settings, policies
        self._situations = Situations(
            store, session_id, policies.version, settings.instrument.drift_px
        )

    def step(self) -> bool:
        """Take the next step if its answers are in, and say whether they were."""
        if not self._situations.is_due():
            return False
        with in_turn():
            if (due := self._situations.next_due()) is not None:
                self._take(due)
        return True

    def _take(self, due: Due) -> None:
        step = self._policies.step(due)
        bundles = {"state": step.state, "carry": step.carry, "posterior": step.posterior}
        packed = {name: pack(arrays) for name, arrays in bundles.items() if arrays is not None}
        with self._store.db.write() as db:
            session = fetch(db, SessionRow, due.session.id, lock=True)
            if session.version == due.session.version and session.state == "running":
                session.version += 1
                tile = db.merge(due.tile, load=False)
                self._record(db, session, tile, due, step, packed)
                self._propose(db, session, tile, due, step)

    def _record(
        self,
        db: Transaction,
        session: SessionRow,
        tile: TileRow,
        due: Due,
        step: Step,
        packed: dict[str, bytes],
    ) -> None:
        slice = session.slices_done
        here = {"session_id": session.id, "tile": tile.index}
        for name, role, read_on in (("state", "state", slice), ("carry", "carried", slice + 1)):
            if name in packed:
                key = here | {"role": role, "slice": read_on}
                db.execute(delete(PolicyStateRow).filter_by(**key))
                db.add(PolicyStateRow(**key, version=self._policies.version, arrays=packed[name]))
        if "posterior" in packed:
            db.add(PosteriorRow(**here, slice=slice, round=tile.round, arrays=packed["posterior"]))
        if due.answered and (step.scores or self._settings.instrument.drift_px):
            scored = zip(due.answered, step.scores or [None] * len(due.answered), strict=True)
            kept = ("session_id", "id", "shift_rows", "shift_columns")
            belief = belief_after(self._settings, due.situation.tile, step)
            rows = [
                {name: getattr(part, name) for name in kept} | {"score": score} | belief
                for parts, score in scored
                for part in parts
            ]
            db.execute(update(QuestionRow), rows)
        for message in step.warnings:
            db.add(EventRow(session_id=session.id, kind="warning", slice=slice, message=message))
        add_to_tally(session, step.tally)

    def _propose(
        self, db: Transaction, session: SessionRow, tile: TileRow, due: Due, step: Step
    ) -> None:
        awaited = bool(step.asks or due.situation.pending)
        tile.round += 1
        for asks, round in ((step.asks, tile.round), (step.meanwhile, tile.round + awaited)):
            for ask in asks:
                db.add_all(issue(ask, session, tile, round, self._settings.instrument))
        if awaited or step.meanwhile:
            tile.turn = session.version
            return
        tile.turn, tile.done = None, True
        _tidy_tile(db, session, tile)
        if not _open_tiles(db, session):
            _finish_slice(db, session, self._settings)


def _open_tiles(db: Transaction, session: SessionRow) -> bool:
    """Keep the first few unfinished tiles in play, and say whether any is left."""
    query = select(TileRow).filter_by(session_id=session.id, done=False).order_by(TileRow.index)
    tiles = db.scalars(query.limit(OPEN_TILES)).all()
    for tile in tiles:
        if tile.turn is None:
            tile.turn = -1  # a first step needs no answers, so it goes ahead of those that do
    return bool(tiles)


def _tidy_tile(db: Transaction, session: SessionRow, tile: TileRow) -> None:
    """A finished tile keeps only its last posterior, and what it carries to the next slice."""
    here = {"session_id": session.id, "tile": tile.index, "slice": session.slices_done}
    last = db.scalar(select(func.max(PosteriorRow.id)).filter_by(**here))
    db.execute(delete(PosteriorRow).filter_by(**here).where(PosteriorRow.id != last))
    db.execute(delete(PolicyStateRow).filter_by(**here))


def _finish_slice(db: Transaction, session: SessionRow, settings: SessionRequest) -> None:
    session.slices_done += 1
    session.tally = session.tally | {"pixel_scans_done": session.tally.get("pixel_scans", 0)}
    usage = usage_of(session, settings)
    session.saved_s = usage.uniform_s - usage.instrument_s
    db.execute(update(TileRow).filter_by(session_id=session.id).values(done=False, round=0))
    _open_tiles(db, session)
    if session.slices_done >= session.slices:
        set_state(db, session, "finished")
