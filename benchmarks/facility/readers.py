"""Makes the requests of open dashboards, in a process of its own, and times each."""

import json
import multiprocessing
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

import httpx

LIST_S = 3.0
Reading = tuple[float, str, float]
"""When, what, and how many seconds."""


class Reader:
    """Watches one session with its outlines on, and also keeps the session list open."""

    def __init__(self, url: str, key: str, session: str, readings: list[Reading]) -> None:
        headers = {"Authorization": f"Bearer {key}"}
        self._http = httpx.Client(
            base_url=f"{url}/v1", headers=headers, timeout=30, trust_env=False
        )
        self._path, self._readings = f"/sessions/{session}", readings
        self._news, self._update = threading.Event(), {}
        for work in (self._listen, self._show, self._list):
            threading.Thread(target=work, daemon=True).start()

    def _read(self, what: str, path: str, **query: object) -> None:
        began = time.monotonic()
        try:
            self._http.get(path, params=query).raise_for_status()
        except httpx.HTTPError:
            what = "failed"
        self._readings.append((began, what, time.monotonic() - began))

    def _listen(self) -> None:
        while True:
            with suppress(httpx.HTTPError), self._http.stream("GET", f"{self._path}/live") as reply:
                for line in reply.iter_lines():
                    if line.startswith("data: "):
                        self._update = json.loads(line.removeprefix("data: "))
                        self._news.set()
            time.sleep(1)

    def _show(self) -> None:
        while self._news.wait():
            self._news.clear()
            path, revision = (
                f"{self._path}/pictures/{self._update['slice']}",
                self._update["revision"],
            )
            self._read("data", f"{path}/questions")
            self._read("picture", f"{path}/image.png", revision=revision, low=40, high=220)
            self._read("picture", f"{path}/outlines.png", revision=revision)

    def _list(self) -> None:
        while True:
            self._read("data", "/overview")
            time.sleep(LIST_S)


def _read_until_told(pipe: Connection, url: str, watched: list[tuple[str, str]]) -> None:
    readings: list[Reading] = []
    for key, session in watched:
        Reader(url, key, session, readings)
        time.sleep(LIST_S / len(watched))
    pipe.send(None)
    pipe.recv()
    pipe.send(readings)


class Readers:
    def __init__(self, url: str, watched: list[tuple[str, str]]) -> None:
        """`watched` holds a key and a session's id for each."""
        self._pipe, theirs = multiprocessing.Pipe()
        spawn = multiprocessing.get_context("spawn")
        spawn.Process(target=_read_until_told, args=(theirs, url, watched), daemon=True).start()
        self._pipe.recv()

    def stop(self) -> list[Reading]:
        self._pipe.send(None)
        return self._pipe.recv()
