"""Lists and session reads on a full store, on SQLite and on PostgreSQL.

    python -m benchmarks.lists [sqlite] [postgres]

One real `targeted` session is copied to 10,000, with a million questions among them; the longest
has 100,000. Nine in ten are one group's, whose viewer reads over HTTP, as does the admin. A row
gives the slower of the two: its median and its 95th percentile, in milliseconds.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import numpy as np
from sqlalchemy import Table, func, insert, literal, select, text, true, update

from dwellwise import Client
from harness.postgres import Postgres
from harness.servers import KEY, ServerProcess
from models import Base
from models.base import new_id, now
from services.platform.storage.store import Location, Store

SESSIONS, QUESTIONS, LONGEST, PER_SLICE = 10_000, 1_000_000, 100_000, 50
SPECIMENS, PLANES, SCORERS = 1000, 20, 1000
REPEATS = 20
TARGET_MS = 50

TABLES = Base.metadata.tables
WORDS = ("liver", "cortex", "retina", "kidney", "muscle")


def routes(longest: str) -> dict[str, str]:
    session, last = f"/sessions/{longest}", LONGEST // PER_SLICE - 1
    return {
        "Sessions, 100 a page": "/sessions",
        "The last page": "/sessions?offset=8800",
        "Those of one state": "/sessions?state=cancelled",
        "Overview, with totals": "/overview",
        "Sorted by name": "/overview?sort=name",
        "Sorted by time saved, the last page": "/overview?sort=saved_s&offset=8800",
        "Searched for two words": "/overview?q=cortex+targeted",
        "Searched in vain": "/overview?q=nowhere",
        "Specimens": "/specimens",
        "Scorers": "/scorers",
        "The record": "/actions",
        "The longest session": session,
        "Its status": f"{session}/status",
        "Its open questions": f"{session}/questions",
        "Its last 100 questions": f"{session}/history?after={LONGEST - 100}",
        "Its last slice's questions": f"{session}/history?slice={last}",
        "Its events": f"{session}/events",
    }


def owned(index: int) -> dict[str, object]:
    group = "small" if index % 10 == 9 else "large"
    at = now() - timedelta(hours=index)
    return {"id": new_id(), "owner": f"user {index % 50}", "group": group, "created_at": at}


def fill(store: Store) -> str:
    """Multiplies what the store holds, and gives the longest session's id."""
    with store.db.writing.begin() as db:
        model = {
            name: dict(db.execute(select(TABLES[name]).limit(1)).one()._mapping)
            for name in ("sessions", "questions", "events", "specimens", "specimen_planes")
        }

    def add(name: str, rows: list[dict[str, object]]) -> None:
        with store.db.writing.begin() as db:
            db.execute(insert(TABLES[name]), rows)

    sessions = [model["sessions"] | owned(index) for index in range(SESSIONS)]
    for index, row in enumerate(sessions):
        name = f"{WORDS[index % 5]} block {index}"
        row |= {"name": name, "searched": f"{name} {row['searched']}", "idempotency_key": None}
        row |= {"saved_s": index * 7919 % SESSIONS, "tally": _varied(row["tally"], index)}
        row["state"] = "finished" if index % 7 else "cancelled"
    add("sessions", sessions)
    del model["events"]["id"]
    add("events", [model["events"] | {"session_id": row["id"]} for row in sessions * 3])
    action = {"who": "user 1", "action": "create_session", "path": "/v1/sessions", "at": now()}
    add("actions", [action | {"group": r["group"], "subject": r["id"]} for r in sessions * 3])

    specimens = [model["specimens"] | owned(i) | {"slices": PLANES} for i in range(SPECIMENS)]
    add("specimens", specimens)
    plane = model["specimen_planes"]
    planes = [{"specimen_id": row["id"], "slice": n} for row in specimens for n in range(PLANES)]
    add("specimen_planes", [plane | each for each in planes])
    done = {"kind": "train", "request": {}, "state": "finished"}
    add("jobs", jobs := [owned(index) | done for index in range(SCORERS)])
    trained = {"name": "mito", "kind": "neural"}
    add("scorers", [owned(i) | trained | {"job_id": job["id"]} for i, job in enumerate(jobs)])

    longest = sessions[0]["id"]
    each = -(-(QUESTIONS - LONGEST) // (SESSIONS - 1))
    table, first = TABLES["sessions"], model["questions"]
    with store.db.writing.begin() as db:
        db.execute(_questions(first, table.c.id == longest, LONGEST))
        db.execute(_questions(first, table.c.id.not_in([longest, first["session_id"]]), each))
        slices = LONGEST // PER_SLICE
        counts = {"slices": slices, "slices_done": slices, "questions_issued": LONGEST}
        db.execute(update(table).filter_by(id=longest).values(counts))
        assert db.scalar(select(func.count()).select_from(TABLES["questions"])) >= QUESTIONS
        if store.db.is_shared:
            db.execute(text("ANALYZE"))  # as autovacuum would have, while the store grew
    return longest


def _varied(tally: dict[str, float], index: int) -> dict[str, float]:
    """No two sessions have the same figures, so that no cache can flatter a list."""
    return tally | {"expected_elsewhere": tally["expected_elsewhere"] + index / 1000}


def _questions(model: dict[str, object], which, count: int):
    table: Table = TABLES["questions"]
    numbers = select(literal(1).label("n")).cte(recursive=True, nesting=True)
    numbers = numbers.union_all(select(numbers.c.n + 1).where(numbers.c.n < count))
    n, sessions = numbers.c.n, TABLES["sessions"]
    values = {name: literal(value, table.c[name].type) for name, value in model.items()}
    values |= {"session_id": sessions.c.id, "id": n, "number": n, "slice": (n - 1) // PER_SLICE}
    rows = select(*values.values()).select_from(sessions.join(numbers, true())).where(which)
    return insert(table).from_select(list(values), rows.order_by(sessions.c.id, n))


def measure(database: str) -> Iterator[tuple[str, np.ndarray]]:
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(Postgres()).new_database() if database == "postgres" else None
        server = ServerProcess(home, DWELLWISE_DATABASE_URL=url or "")
        server.start()
        stack.callback(server.kill)
        admin = stack.enter_context(Client(server.url, KEY))
        admin.create_session(slices=2, instrument={"driver": "simulated"}).wait()
        admin.upload_specimen("stack", np.zeros((1, 8, 8)))
        store = Store(Location(server.data_dir, url))
        stack.callback(store.db.close)
        longest = fill(store)
        viewer = stack.enter_context(
            Client(server.url, admin.create_key("v", "viewer", "large").key)
        )
        for name, path in routes(longest).items():
            timed = [[_ms(client, path) for _ in range(REPEATS)] for client in (viewer, admin)]
            yield name, np.percentile(timed, [50, 95], axis=1).max(1)


def _ms(client: Client, path: str) -> float:
    start = time.perf_counter()
    client.connection.request("GET", path)
    return 1000 * (time.perf_counter() - start)


def main(databases: list[str]) -> None:
    results = [dict(measure(database)) for database in databases]
    print(f"| Read | {' | '.join(databases)} |\n|---|{'---|' * len(databases)}")
    for name in results[0]:
        cells = ("{:.0f} / {:.0f}".format(*result[name]) for result in results)
        print(f"| {name} | {' | '.join(cells)} |")
    slowest = max(figures[1] for result in results for figures in result.values())
    print(f"\nThe slowest 95th percentile is {slowest:.0f} ms, against {TARGET_MS} ms.")


if __name__ == "__main__":
    main(sys.argv[1:] or ["sqlite", "postgres"])
