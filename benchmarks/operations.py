"""What watching a request costs, and a backup's time and memory as the store grows (Linux).

python -m benchmarks.operations
"""

import asyncio
import logging
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from prometheus_client import generate_latest
from sqlalchemy import text

from app.http.observer import Observer
from dwellwise import npy
from models.sessions import SessionRow
from services.platform import logs
from services.platform.access.keyring import ADMIN
from services.platform.health import Census
from services.platform.storage.store import Location, Store

QUESTIONS_A_SESSION = 100
ANSWER_SHAPE = 224, 224
FILL = """
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :each)
INSERT INTO questions (session_id, id, number, attempt, slice, sector, round, ask, top, bottom, a,
    b, k, scans, lit_pixels, status, exposed, refocus, shift_rows, shift_columns, answered_at, blob)
SELECT id, i, i, 0, i / 10, 0, i % 10, i, 0, 224, 0, 224,
    1, 60, 50176, 'answered', 1, 0, 0, 0, created_at, name FROM sessions, n
"""


async def reply(scope, receive, send):
    await send({"type": "http.response.start", "status": 204, "headers": []})


async def ignore(message):
    pass


async def request_us(route: str, count: int = 5000) -> float:
    """CPU time of all threads, around an application that does nothing."""
    scope = {
        "method": "PUT",
        "path": "/v1/sessions/0",
        "path_params": {"id": "0" * 32},
        "route": SimpleNamespace(path_format=route),
        "headers": [(b"accept", b"*/*")] * 8,
        "client": ("127.0.0.1", 1),
        "state": {"holder": ADMIN},
    }
    observer, began = Observer(reply), time.process_time()
    for _ in range(count):
        await observer(scope, None, ignore)
    logging.root.handlers[0].flush()
    return (time.process_time() - began) / count * 1e6


def fill(data_dir: Path, questions: int) -> float:
    """Each session's questions share one blob. Gives the milliseconds of a scrape's queries."""
    data_dir.mkdir()
    store, rng = Store(Location(data_dir)), np.random.default_rng(0)
    with closing(store.db):
        store.db.migrate()
        fixed = {"kind": "image", "settings": {}, "request_digest": "", "state": "finished"}
        with store.db.write() as db:
            for n in range(questions // QUESTIONS_A_SESSION):
                pixels = npy.dumps(rng.integers(0, 256, ANSWER_SHAPE, np.uint8))
                key = store.blobs.put(f"sessions/{n // 10}", pixels)
                db.add(SessionRow(owner="admin", group="default", name=key, **fixed))
            db.flush()
            db.execute(text(FILL), {"each": QUESTIONS_A_SESSION})
        began = time.process_time()
        generate_latest(Census(store))
        return 1e3 * (time.process_time() - began)


def run(*arguments: object) -> str:
    command = [Path(sys.executable).with_name("dwellwise"), *map(str, arguments)]
    clean = {name: value for name, value in os.environ.items() if "DWELLWISE" not in name}
    before, peak_kb = os.times(), 0
    with subprocess.Popen(command, env=clean, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                peak_kb = int(line.split()[1]) if line.startswith("VmHWM") else peak_kb
            time.sleep(0.1)
    assert process.returncode == 0
    _, _, user, system, wall = np.subtract(os.times(), before)
    return f"{wall:.0f} s ({user + system:.0f} s), {peak_kb // 1024} MB"


def time_backups() -> None:
    print("| Questions, blobs | Backup | `--check` | Restore | A scrape's queries |")
    print("|---|---|---|---|---|")
    for questions in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            data, backups, new = (Path(folder, name) for name in ("data", "backups", "new"))
            scrape_ms = fill(data, questions)
            cells = [
                f"{questions:,}, {questions // QUESTIONS_A_SESSION:,}",
                run("backup", backups, "--data-dir", data),
                run("restore", backups, "--check"),
                run("restore", backups, "--data-dir", new),
                f"{scrape_ms:.0f} ms",
            ]
        print("|", " | ".join(cells), "|", flush=True)


def time_requests() -> None:
    with tempfile.TemporaryFile() as log:
        os.dup2(log.fileno(), 2)
        logs.start("info")
        answer, logged = (
            asyncio.run(request_us(f"/sessions/{{id}}{end}")) for end in ("/answer", "")
        )
    print(f"\nMetrics and an id cost a request {answer:.0f} µs; with a log line, {logged:.0f} µs.")


if __name__ == "__main__":
    time_backups()
    time_requests()
