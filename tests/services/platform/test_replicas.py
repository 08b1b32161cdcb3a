"""Several servers on one PostgreSQL database, which die, stall and lose their database."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import cycle

import numpy as np
import pytest
from sqlalchemy import select

from app.wiring import SESSION_KINDS
from dwellwise import Client, DwellwiseError
from dwellwise.wire.base import MAX_SLICES
from dwellwise.wire.sessions import Claim, CutReport
from harness.servers import KEY, ServerProcess, eventually, external
from models.leases import LeaseRow
from services.imaging.instrument.handshake import Handshake
from services.platform.signals import Signals
from services.platform.storage import leases
from services.platform.storage.store import Location, Store
from services.sessions.lifecycle import Sessions

ENDLESS = {
    "policy": "uniform",
    "slices": MAX_SLICES,
    "instrument": {"driver": "simulated", "height": 64, "width": 64},
}


class Replica(ServerProcess):
    def start(self):
        super().start()
        self.client = Client(self.url, KEY)

    def kill(self):
        self.client.connection.close()
        super().kill()


@pytest.fixture(scope="module")
def pair(postgres, tmp_path_factory):
    """Two replicas, whose shared data folder stands for a blob store."""
    home, url = tmp_path_factory.mktemp("replicas"), postgres.new_database()
    replicas = [Replica(home, DWELLWISE_DATABASE_URL=url) for _ in range(2)]
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        for replica in replicas:
            stack.callback(replica.kill)
        list(pool.map(Replica.start, replicas))
        yield replicas


@pytest.fixture
def store(pair):
    opened = Store(Location(pair[0].data_dir, pair[0].variables["DWELLWISE_DATABASE_URL"]))
    yield opened
    opened.db.close()


def driver_of(store, session):
    with store.db.read() as db:
        return db.scalar(select(LeaseRow.replica_id).filter_by(name=f"runner:{session.id}"))


def start_on_the_first(pair, store):
    """The other replica is held still, so that its sweep cannot take the session."""
    pair[1].process.send_signal(signal.SIGSTOP)
    session = pair[0].client.create_session(**ENDLESS)
    first = eventually(partial(driver_of, store, session))
    pair[1].process.send_signal(signal.SIGCONT)
    return pair[1].client.session(session.id), first


def goes_on(session):
    done = session.info().slices_done
    eventually(lambda: (info := session.info()).state != "running" or info.slices_done > done + 3)
    assert session.info().state == "running"


def assert_undisturbed(session, client):
    """Every slice has one good answer, and the pixels of a run that nothing disturbed."""
    session.cancel()
    done = session.info().slices_done
    good = [each for each in session.history() if each.status == "answered" and each.slice < done]
    assert [each.slice for each in good] == list(range(done))
    assert session.info().usage.lost_exposures <= 1
    twin = client.create_session(**ENDLESS | {"slices": done})
    twin.wait()
    for index in range(done):
        np.testing.assert_array_equal(session.image(index), twin.image(index))


def test_any_replica_answers_for_a_session(pair):
    made = pair[0].client.create_session(policy="uniform", slices=6, instrument=external())
    # Three handles, so that polls and answers each visit both replicas.
    handles = cycle([each.client.session(made.id) for each in (*pair, pair[1])])
    while (batch := next(handles).questions()).state == "running":
        (question,) = batch.questions
        pixels = np.full(question.shape, question.slice + 1.0)
        next(handles).answer(question, pixels)
        next(handles).answer(question, pixels)
        with pytest.raises(DwellwiseError, match="other values"):
            next(handles).answer(question, pixels + 1)
    assert [next(handles).image(index).mean() for index in range(6)] == [1, 2, 3, 4, 5, 6]


def test_a_signal_crosses_replicas(pair, store):
    session = pair[0].client.create_session(policy="uniform", instrument=external())
    signals, heard = Signals(store.db), []
    signals.start()
    with signals.listening(session.id, lambda: heard.append(True)):
        eventually(lambda: session.pause() or session.resume() or heard)
    signals.stop()
    session.cancel()
    assert heard


def test_a_stalled_replica_is_replaced_and_stays_out_when_it_wakes(pair, store):
    session, first = start_on_the_first(pair, store)
    goes_on(session)
    pair[0].process.send_signal(signal.SIGSTOP)
    try:
        second = eventually(lambda: (now := driver_of(store, session)) != first and now)
        goes_on(session)
    finally:
        pair[0].process.send_signal(signal.SIGCONT)
    goes_on(pair[0].client.session(session.id))
    assert driver_of(store, session) == second
    assert_undisturbed(session, pair[0].client)


def test_a_replaced_replica_can_neither_scan_nor_cut(pair, store):
    instrument = external(confirms=True)
    session = pair[0].client.create_session(policy="uniform", slices=2, instrument=instrument)
    silent = leases.Leases(store.db)
    silent.start()
    assert silent.acquire("sem")
    fenced = Handshake(
        Sessions(store, Signals(store.db), SESSION_KINDS), partial(silent.require, name="sem")
    )
    (question,) = session.questions().questions
    fenced.claim(session.id, question.id, Claim(claimant="sem"))
    session.answer(question, np.random.default_rng(0).normal(100, 5, question.shape))
    (question,) = session.questions().questions

    heir = leases.Leases(store.db)
    heir.start()
    assert not heir.acquire("sem")
    eventually(lambda: heir.beat() or heir.acquire("sem"))
    with pytest.raises(leases.LeaseLostError):
        fenced.report_cut(session.id, 1, CutReport(claimant="sem", phase="begun"))
    with pytest.raises(leases.LeaseLostError):
        fenced.claim(session.id, question.id, Claim(claimant="sem"))
    silent.beat()
    assert (silent.holds("sem"), silent.acquire("sem")) == (False, False)
    assert session.info().cut is None
    session.cancel()


def test_an_outage_of_the_database_pauses_nothing(pair, postgres):
    session = pair[0].client.create_session(**ENDLESS)
    goes_on(session)
    postgres.kill()
    try:
        with pytest.raises(DwellwiseError) as refusal:
            session.info()
    finally:
        postgres.start()
    assert refusal.value.status == 503
    goes_on(session)
    assert_undisturbed(session, pair[1].client)


def test_a_killed_replica_is_replaced(pair, store):
    session, first = start_on_the_first(pair, store)
    goes_on(session)
    pair[0].process.kill()
    eventually(lambda: driver_of(store, session) not in (first, None))
    goes_on(session)
    assert_undisturbed(session, pair[1].client)
