"""The kinds of scorer, and the ones that ship trained on the synthetic tissue."""

from functools import cache
from pathlib import Path

from services.core.arrays import unpack
from services.numerics.scorers.base import Scorer
from services.numerics.scorers.neural import NeuralScorer
from services.numerics.scorers.svm import SvmScorer

KINDS: dict[str, type[Scorer]] = {"neural": NeuralScorer, "svm": SvmScorer}


def builtin_path(kind: str) -> Path:
    return Path(__file__).with_name("builtin") / f"{kind}.npz.zst"


@cache
def builtin_scorer(kind: str) -> Scorer:
    return KINDS[kind].from_arrays(unpack(builtin_path(kind).read_bytes()))
