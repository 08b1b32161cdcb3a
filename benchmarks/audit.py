"""How often a session's interval for its missed share covers the truth.

    python benchmarks/audit.py STACK SCORER [--seeds 20] [--crippled]

STACK holds images/ and masks/, and SCORER names a neural scorer of the running server.
"""

import argparse
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dwellwise import Client
from dwellwise.wire.instruments import Noise
from dwellwise.wire.sessions import SessionRequest
from services.core.arrays import unpack
from services.files import open_stack
from services.numerics.noise import noisy_mean
from services.numerics.policies.rehearsal import rehearse
from services.numerics.policies.targeted.audit import missed_share
from services.numerics.policies.targeted.policy import TargetedPolicy
from services.numerics.scorers.neural import NeuralScorer


@dataclass(frozen=True)
class Crippled(NeuralScorer):
    """Blind in the left half of the frame, except where that is well scanned."""

    def read(self, view, turn=0):
        left = np.arange(view.pixels.shape[1]) < view.pixels.shape[1] / 2
        return np.where((view.variance > 0.03) & left, np.float32(-12), super().read(view, turn))


def one_run(scorer, images, masks, seed):
    height, width = images[0].shape
    instrument = {"driver": "external", "height": height, "width": width, "masks": True}
    request = SessionRequest(instrument=instrument, slices=len(images))
    rng, tally, missed = np.random.default_rng(seed), Counter(), 0

    def scan(index, rect, scans):
        return noisy_mean(images[index][rect.area], scans, Noise(), rng)

    for result in rehearse(TargetedPolicy(request, scorer), scan, len(images)):
        tally.update(result.steps[-1].tally)
        targets = masks[result.slice][result.sector.area]
        missed += np.count_nonzero(2 * result.canvas.scans[targets] < request.full_scans)
    return missed / masks.sum(), missed_share(tally, request.miss_rate)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stack", type=Path)
    parser.add_argument("scorer")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--crippled", action="store_true")
    arguments = parser.parse_args()
    with Client() as client:
        path = f"/scorers/{client.connection.get(f'/scorers/{arguments.scorer}')['id']}/weights"
        weights = unpack(client.connection.request("GET", path).content)
    scorer = (Crippled if arguments.crippled else NeuralScorer).from_arrays(weights)
    images, masks = (
        np.array(list(open_stack(arguments.stack / part))) for part in ("images", "masks")
    )
    runs = [one_run(scorer, images, masks > 0, seed) for seed in range(arguments.seeds)]
    print(f"truly missed: {np.mean([truth for truth, _ in runs]):.2%} on average")
    for name in ("low", "estimate", "high"):
        print(f"{name}: {np.median([getattr(share, name) for _, share in runs]):.2%} at the median")
    print(
        f"patches audited: {np.mean([share.audited_patches for _, share in runs]):.0f} on average"
    )
    print(
        f"covered: {sum(share.low <= truth <= share.high for truth, share in runs)} of {len(runs)}"
    )
    print(f"flagged: {sum(share.flagged for _, share in runs)} of {len(runs)}")


if __name__ == "__main__":
    main()
