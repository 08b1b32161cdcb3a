"""Where jobs run: in this process's slots, or on a cluster's."""

import logging
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from services.platform.jobs.kinds import Lane
from services.platform.jobs.runner import Runner

log = logging.getLogger(__name__)


class Pool(Protocol):
    def vacancies(self) -> Mapping[Lane, int]: ...

    def submit(self, lane: Lane, id: str) -> None:
        """Have a `Runner` run the job, unless one of this pool's is at it."""

    def close(self) -> None: ...


class LocalPool:
    def __init__(
        self, runner: Runner, slots: Mapping[Lane, int], on_vacancy: Callable[[], None]
    ) -> None:
        self._runner, self._slots, self._on_vacancy = runner, slots, on_vacancy
        self._threads = ThreadPoolExecutor(sum(slots.values()) or 1, "job")
        self._busy: dict[Lane, set[str]] = {lane: set() for lane in slots}

    def vacancies(self) -> Mapping[Lane, int]:
        return {lane: count - len(self._busy[lane]) for lane, count in self._slots.items()}

    def submit(self, lane: Lane, id: str) -> None:
        if id not in self._busy[lane]:
            self._busy[lane].add(id)
            self._threads.submit(self._run, lane, id)

    def close(self) -> None:
        self._runner.stop()
        self._threads.shutdown()

    def _run(self, lane: Lane, id: str) -> None:
        try:
            self._runner.run(id)
        except Exception:
            log.exception("cannot run job %s", id)
        self._busy[lane].remove(id)
        self._on_vacancy()
