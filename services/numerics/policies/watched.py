"""Compares each face with the last one, whatever policy scans it: for debris, and for a cut that
took nothing off."""

from dataclasses import replace

import numpy as np

from services.core.arrays import Arrays
from services.numerics import bins, debris, recut
from services.numerics.policies.base import Policy, Situation, Step

PREFIX = "face."
"""Of the arrays that it adds to what the policy carries."""
CARRIED = "face.is_carried"


def face_only(carried: Arrays) -> Arrays:
    return {name: each for name, each in carried.items() if name.startswith(PREFIX)}


def is_closed(state: Arrays) -> bool:
    """Whether the sector has given its `carry`, and so looks at its canvas no more."""
    return CARRIED in state


class Watched:
    def __init__(self, policy: Policy) -> None:
        self._policy, self.version, self.sectors = policy, policy.version, policy.sectors

    def step(self, situation: Situation) -> Step:
        last = {name.removeprefix(PREFIX): v for name, v in face_only(situation.carried).items()}
        own = {k: v for k, v in situation.carried.items() if not k.startswith(PREFIX)}
        changes = _changes(last, situation) if situation.round == 1 else None
        step = self._policy.step(replace(situation, carried=own, changes=changes))
        if changes and changes.hidden.any():
            step = replace(step, debris=bins.place(changes.hidden, situation.sector))
        is_open = step.asks or step.meanwhile or situation.pending
        if step.carry is None and (is_open or is_closed(situation.state)):
            return step
        kept: Arrays = recut.sample(situation.canvas)._asdict()
        if face := debris.face_of(*bins.of_canvas(situation.canvas)):
            kept |= {"both": face.both.astype(np.float16), "seen": face.seen}
        if last:
            before = recut.Sample(*(last[name] for name in recut.Sample._fields))
            after = recut.sample(situation.canvas, before.windows)
            step = replace(step, is_new_face=recut.is_new_face(before, after))
        carry = (step.carry or {}) | {PREFIX + name: each for name, each in kept.items()}
        return replace(step, carry=carry, state=step.state | {CARRIED: np.array(True)})


def _changes(last: Arrays, situation: Situation) -> debris.Changes | None:
    if "both" in last and (face := debris.face_of(*bins.of_canvas(situation.canvas))):
        return debris.compare(debris.Face(last["both"].astype(np.float32), last["seen"]), face)
    return None
