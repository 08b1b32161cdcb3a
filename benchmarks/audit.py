"""The targeted policy under the simulator's hazards, and whether its miss figure is honest.

    python -m benchmarks.audit STACK SCORER [--seeds 10] [--slices 20] [--only TEXT]

STACK holds images/ and masks/, and SCORER names a neural scorer of the running server. Each hazard
starts on the fifth slice, over a target that the seed picks.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.scorers import load, weights_of
from dwellwise import Client
from dwellwise.wire.instruments import Noise, Simulated
from dwellwise.wire.sessions import SessionRequest
from harness.blind import HalfBlind
from services.core.geometry import Rect
from services.numerics.noise import noisy_mean
from services.numerics.policies.catalogue import make_policy
from services.numerics.policies.rehearsal import rehearse
from services.numerics.policies.targeted.missed import missed_share
from services.numerics.quality import Judge
from services.numerics.scorers.neural import NeuralScorer
from services.simulators.hazards import Block
from services.simulators.tissue import StackTissue

FIRST = 4
CASES = {
    "clean": None,
    "charging": {"kind": "charging", "radius_px": 110},
    "shadow": {"kind": "shadow", "radius_px": 140},
    "smudge": {"kind": "smudge", "radius_px": 90},
    "debris": {"kind": "debris", "radius_px": 70},
    "resin": {"kind": "resin", "level": 190, "row": None, "column": None},
    "half-blind scorer": None,
}


def one_run(scorer, images, masks, hazard, seed):
    """The figures, the session's missed share, and the slice on which it was flagged."""
    rng, tally, flagged_on = np.random.default_rng(seed), Counter(), np.inf
    row, column = rng.choice(np.argwhere(masks[FIRST])).tolist()
    hazards = [{"at": FIRST, "row": row, "column": column} | hazard] if hazard else []
    sem = Simulated(height=images.shape[1], width=images.shape[2], hazards=hazards)
    request = SessionRequest(instrument=sem, slices=len(images))
    block, frame = Block(sem, StackTissue(images)), Rect.whole(images[0].shape)
    faces = [np.clip(block.window(index, frame), 0, 255) for index in range(len(images))]
    judge = Judge(sem, request.full_scans, Noise())

    def scan(index, rect, scans):
        return noisy_mean(faces[index][rect.area], scans, Noise(), rng)

    for result in rehearse(make_policy(request, scorer), scan, len(images)):
        index, area = result.slice, result.sector.area
        targets = masks[index][area] & ~block.resin(index, result.sector)
        judge.add(faces[index][area], targets, result.canvas.image(), result.canvas.scans)
        tally.update(result.tally)
        if (share := missed_share(tally, request.miss_rate)) and share.flagged:
            flagged_on = min(flagged_on, index)
    return judge.figures(0), share, flagged_on


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stack", type=Path)
    parser.add_argument("scorer")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--slices", type=int, default=20)
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    arguments = parser.parse_args()
    with Client() as client:
        weights = weights_of(client, arguments.scorer)
    images, masks = (each[: arguments.slices] for each in load(arguments.stack))
    print("| Case | Beam | Quality | Missed | Interval | Covered | Flagged in 10 slices |")
    for name, hazard in CASES.items():
        if arguments.only not in name:
            continue
        scorer = (HalfBlind if "blind" in name else NeuralScorer).from_arrays(weights)
        runs = [one_run(scorer, images, masks, hazard, seed) for seed in range(arguments.seeds)]
        beam, missed, low, high = np.median(
            [(f.beam_speedup, 1 - f.coverage, share.low, share.high) for f, share, _ in runs], 0
        )
        quality, covered, flagged = np.sum(
            [(f.quality, s.low <= 1 - f.coverage <= s.high, on < 10) for f, s, on in runs], 0
        )
        print(
            f"| {name} | {beam:.1f} | {quality} | {missed:.1%} | {low:.1%} to {high:.1%} "
            f"| {covered} | {flagged} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
