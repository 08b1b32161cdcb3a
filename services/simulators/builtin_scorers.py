"""Retrains a scorer that ships for the synthetic tissue.

python -m services.simulators.builtin_scorers neural
"""

import sys

import numpy as np

from dwellwise.wire.instruments import Noise
from services.core.arrays import pack
from services.core.geometry import Rect
from services.numerics.scorers.base import TrainingSet
from services.numerics.scorers.catalogue import KINDS, builtin_path
from services.simulators.tissue import SyntheticTissue

FIRST_SEED = 2**63  # above any that a session may ask for
FRAME = Rect(0, 768, 0, 1024)

if __name__ == "__main__":
    blocks = [SyntheticTissue(FIRST_SEED + index) for index in range(12)]
    images = [block.window(0, FRAME).astype(np.float32) for block in blocks]
    labels = [block.targets(0, FRAME).astype(np.int8) for block in blocks]
    data = TrainingSet(images, labels, Noise(), effort=0.6 if sys.argv[1] == "neural" else 0.12)
    scorer = KINDS[sys.argv[1]].train(data, lambda _: None)
    builtin_path(scorer.kind).write_bytes(pack(scorer.to_arrays()))
    print(scorer.summary())
