"""Kills a server and a bridge at random moments, and checks the stack against a calm one."""

import hashlib
import multiprocessing
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from app.server import serve
from app.settings import Settings
from dwellwise import Client, DwellwiseError, Scan, Session, npy
from dwellwise.bridge import Bridge
from dwellwise.hardware import Hardware
from dwellwise.outbox import DiskOutbox, Outcome
from dwellwise.wire.base import MAX_SLICES
from dwellwise.wire.instruments import Simulated
from dwellwise.wire.sessions import SessionInfo
from harness.servers import as_sent
from services.imaging.setup import SYNTHETIC_SCORER
from services.simulators.sem import Simulator
from services.simulators.tissue import SyntheticTissue

KEY = "crashes"
# It outruns its declared beam, so that no plan comes to rest on its timing.
SEM = Simulated(width=256, height=192, scan_time_ns=1000, command_overhead_ms=20, seed=3)
HARDWARE_S = 0.01  # for a scan, and for each half of a cut, so that kills land inside them
PATIENCE_S = 120

# Children are forked from a process that has done the imports, which makes a restart cheap.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["app.server", "dwellwise.bridge"])


class Diary:
    """Lines in a file, which outlive the process that wrote them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        path.touch()

    def write(self, line: object) -> None:
        with self._path.open("a") as file:
            file.write(f"{line}\n")

    def read(self) -> list[str]:
        return self._path.read_text().splitlines()


class Block(Simulator):
    """Shows what the knife has really laid bare, so a lost or doubled cut spoils the stack."""

    def __init__(self, folder: Path) -> None:
        super().__init__(SEM, SyntheticTissue(SEM.seed))
        self._cuts, self._fired = Diary(folder / "cuts"), Diary(folder / "fired")

    def scan(self, scan: Scan) -> np.ndarray:
        assert scan.question
        self._fired.write(scan.question.id)
        time.sleep(HARDWARE_S)
        exposed = scan.question.model_copy(update={"slice": len(self._cuts.read())})
        return super().scan(replace(scan, question=exposed))

    def advance(self, slice: int) -> None:
        time.sleep(HARDWARE_S)
        self._cuts.write(slice)
        time.sleep(HARDWARE_S)


class Receipts(DiskOutbox):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "bridge")
        self._diary = Diary(folder / "acknowledged")

    def clear(self, outcome: Outcome) -> None:
        if outcome.answer:
            self._diary.write(f"{outcome.number} {digest(outcome.answer)}")
        super().clear(outcome)


def digest(answer: bytes) -> str:
    return hashlib.sha256(answer).hexdigest()


def be_the_server(folder: Path, port: int) -> None:
    settings = Settings(
        data_dir=folder / "data", host="127.0.0.1", port=port, api_key=KEY, database_url=None
    )
    serve(
        settings.model_copy(update={"webhook_url": None}),
        lambda url, _: Diary(folder / "url").write(url),
    )


def be_the_bridge(folder: Path, url: str) -> None:
    with Client(url, KEY) as client, Hardware(lambda: Block(folder)) as hardware:
        Bridge(client.connection, "sem", hardware, Receipts(folder), threading.Event()).run()


class Lab:
    """The processes, and an operator who deals with each pause."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.counts = folder, Counter[str]()
        self._processes: dict[str, Any] = {}
        self.url = "http://127.0.0.1:0"

    def restart(self, who: str) -> None:
        self.kill(who)
        target, where = be_the_bridge, self.url
        if who == "server":
            target, where = be_the_server, int(self.url.rpartition(":")[2])
        self._processes[who] = PROCESSES.Process(target=target, args=(self.folder, where))
        self._processes[who].start()

    def kill(self, who: str) -> None:
        if process := self._processes.pop(who, None):
            process.kill()
            process.join()

    def attend(self, session: Session, until: Callable[[SessionInfo], bool]) -> SessionInfo:
        def look() -> SessionInfo | None:
            if (info := session.info()).cut == "doubtful":
                cuts = Diary(self.folder / "cuts")
                if len(cuts.read()) < info.slices_done:
                    cuts.write(info.slices_done)  # the operator sees the block, and cuts by hand
                session.confirm_cut()
                self.counts["cuts_left_to_the_operator"] += 1
            elif info.state == "paused":
                assert "damage limit" in str(info.reason) or "interrupted" in str(info.reason), info
                session.set_damage_limit((info.damage_limit_scans or 0) + 600)
                session.resume()
                self.counts["other_pauses"] += 1
            return info if until(info) else None

        return eventually(look)


def eventually(look: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        with suppress(DwellwiseError):
            if found := look():
                return found
        time.sleep(0.05)
    raise TimeoutError("the run has stopped making progress")


def torment(folder: Path, kills: int, bridged: bool, seed: int) -> dict[str, int]:
    """Counts what happened. Those that start with `bad_` must be 0."""
    lab = Lab(folder)
    try:
        lab.restart("server")
        lab.url = eventually(Diary(folder / "url").read)[0]
        with Client(lab.url, KEY) as client:
            instrument = SEM.model_dump()
            if bridged:
                lab.restart("bridge")
                eventually(lambda: client.connection.get("/instruments"))
                instrument = {"driver": "bridge", "name": "sem"}
            session = client.create_session(
                instrument=instrument, slices=MAX_SLICES, full_scans=600, scorer=SYNTHETIC_SCORER
            )
            _kill_repeatedly(lab, session, kills, ["server", "bridge"][: 1 + bridged], seed)
            eventually(lambda: session.finish() or True)
            slices = lab.attend(session, lambda info: info.state == "finished").slices
            undisturbed = client.create_session(instrument=SEM, slices=slices)
            assert undisturbed.wait().state == "finished"
            lab.counts.update(_compare(session, undisturbed, slices))
            if bridged:
                lab.counts.update(_audit(session, folder, slices))
    finally:
        for who in ("bridge", "server"):
            lab.kill(who)
    return dict(lab.counts)


def _kill_repeatedly(lab: Lab, session: Session, kills: int, victims: list[str], seed: int) -> None:
    rng, answers = random.Random(seed), 0
    for _ in range(kills):
        if rng.random() < 0.9:  # the rest strike while the last victim is still recovering
            info = lab.attend(session, lambda info, n=answers: info.usage.questions != n)
            lab.counts["bad_answers_forgotten"] += info.usage.questions < answers
            answers = info.usage.questions
        time.sleep(rng.uniform(0, 0.2))
        lab.restart(victim := rng.choice(victims))
        lab.counts[f"{victim}_kills"] += 1


def _compare(session: Session, undisturbed: Session, slices: int) -> dict[str, int]:
    differing = sum(
        not np.array_equal(read(session, index), read(undisturbed, index))
        for index in range(slices)
        for read in (Session.image, Session.scans, Session.posterior)
    )
    usage = session.info().usage
    assert usage
    return {
        "slices": slices,
        "answers": usage.questions,
        "lost_exposures": usage.lost_exposures,
        "bad_layers": differing,
    }


def _audit(session: Session, folder: Path, slices: int) -> dict[str, int]:
    """Holds the server's records against the instrument's own."""
    records = {record.id: record for record in session.history()}
    receipts = dict(line.split() for line in Diary(folder / "acknowledged").read())
    fired, cuts = Diary(folder / "fired").read(), Diary(folder / "cuts").read()
    usage = session.info().usage
    assert usage
    return {
        "bad_acknowledged_answers": sum(
            records[int(id)].status != "answered"
            or digest(npy.dumps(as_sent(session, records[int(id)]))) != sent
            for id, sent in receipts.items()
        ),
        "bad_repeated_firings": len(fired) - len(set(fired)),
        "bad_firings_off_the_ledger": max(len(fired) - usage.questions - usage.lost_exposures, 0),
        "bad_cuts": int(cuts != [str(slice) for slice in range(1, slices)]),
    }
