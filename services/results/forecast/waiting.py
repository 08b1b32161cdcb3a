"""How long the beam stands idle while the server decides."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from services.numerics.policies.base import Policy, Situation, Step


class Turn(NamedTuple):
    """One step on one sector, and the scans that it orders."""

    computing_s: float
    asks_s: float
    meanwhile_s: float


def idle_s(turns: Sequence[Turn], sectors: int) -> float:
    """On one slice. Its sectors share the server and the beam, and all take these turns."""
    server_s = beam_s = 0.0  # when each is next free
    due_s, pending_s = [0.0] * sectors, [0.0] * sectors
    for turn in turns:
        for sector in range(sectors):
            server_s = max(server_s, due_s[sector]) + turn.computing_s
            due_s[sector] = pending_s[sector]
            if turn.asks_s:
                beam_s = due_s[sector] = max(beam_s, server_s) + turn.asks_s
            if turn.meanwhile_s:
                beam_s = pending_s[sector] = max(beam_s, server_s) + turn.meanwhile_s
    busy_s = sectors * sum(turn.asks_s + turn.meanwhile_s for turn in turns)
    return max(max(server_s, beam_s) - busy_s, 0)


class Timed:
    """A policy that notes how long each step took, with the merging of its answers."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self.version, self.sectors = policy, policy.version, policy.sectors
        self.steps_s: list[float] = []
        """Of the sector that it last worked on."""
        self._began = _clocks()

    def step(self, situation: Situation) -> Step:
        if not situation.round:
            self.steps_s, self._began = [], _clocks()
        step, now = self._policy.step(situation), _clocks()
        self.steps_s.append(float(min(now - self._began)))
        self._began = now
        return step

    @contextmanager
    def paused(self) -> Iterator[None]:
        began = _clocks()
        yield
        self._began += _clocks() - began


def _clocks() -> np.ndarray:
    """Other programs swell the first, and our own threads the second, so the lesser one counts."""
    return np.array([time.perf_counter(), time.process_time()])
