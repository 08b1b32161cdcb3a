"""The rows of the paper's Table 1, and the policies that are set beside them."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dwellwise.wire.benchmarks import BenchmarkSettings
from dwellwise.wire.scorers import ScorerInfo, ScorerKind
from services.core.errors import InvalidError

FULL_SCANS = 600


class Published(NamedTuple):
    mean_scans: int
    psnr: float
    target_error: float

    @property
    def beam_speedup(self) -> float:
        """Error falls as the square root of a uniform dose."""
        equivalent = FULL_SCANS * (FULL_DOSE.target_error / self.target_error) ** 2
        return equivalent / self.mean_scans


FULL_DOSE = Published(600, 42.66, 0.032)


@dataclass(frozen=True)
class Method:
    family: str
    variant: str
    settings: dict[str, Any] = field(default_factory=dict)
    scorer: ScorerKind | None = None
    published: Published | None = None
    masks: bool = False
    pictured: bool = False
    segmented: bool = False

    @property
    def name(self) -> str:
        return f"{self.family}, {self.variant}"

    @property
    def is_slow(self) -> bool:
        return bool(self.settings.get("faithful"))


def _uniform(published: Published) -> Method:
    scans = published.mean_scans
    settings = {"policy": "uniform", "full_scans": scans}
    return Method("uniform", str(scans), settings, None, published, segmented=scans == FULL_SCANS)


def _printed(questions: int, published: Published, priced: bool) -> Method:
    settings = {"policy": "interval", "faithful": True, "questions_per_strip": questions}
    settings |= {} if priced else {"cost_weight": 0, "question_scans": [60]}
    family = "faithful" if priced else "faithful λ=0 W=60"
    return Method(family, f"N={questions}", settings, "svm", published, pictured=questions == 80)


METHODS = [
    _uniform(Published(200, 40.20, 0.056)),
    _uniform(Published(300, 41.10, 0.046)),
    _uniform(FULL_DOSE),
    _printed(20, Published(198, 41.03, 0.047), priced=True),
    _printed(40, Published(296, 41.89, 0.039), priced=True),
    _printed(80, Published(320, 42.50, 0.034), priced=True),
    _printed(20, Published(361, 41.39, 0.043), priced=False),
    _printed(40, Published(380, 41.92, 0.038), priced=False),
    _printed(80, Published(421, 42.57, 0.034), priced=False),
    Method("interval", "svm", {"policy": "interval"}, "svm", pictured=True, segmented=True),
    Method("interval", "neural", {"policy": "interval"}, "neural"),
    Method("targeted", "rectangles", scorer="neural", segmented=True),
    Method("targeted", "masks", scorer="neural", masks=True, pictured=True, segmented=True),
]


def chosen(only: Sequence[str]) -> list[Method]:
    if not (methods := [m for m in METHODS if not only or any(text in m.name for text in only)]):
        raise InvalidError(f"--only matches none of: {'; '.join(m.name for m in METHODS)}")
    return methods


def runnable(only: Sequence[str], kinds: Container[str]) -> list[Method]:
    """The chosen rows that need no scorer, or one of these kinds."""
    if not (methods := [m for m in chosen(only) if m.scorer is None or m.scorer in kinds]):
        raise InvalidError("none of the chosen rows has its scorer")
    return methods


def named_scorers(
    settings: BenchmarkSettings, find: Callable[[str], ScorerInfo]
) -> dict[str, ScorerInfo]:
    """By kind."""
    names = {"svm": settings.svm, "neural": settings.neural}
    found = {kind: find(name) for kind, name in names.items() if name}
    for kind, scorer in found.items():
        if scorer.kind != kind:
            raise InvalidError(f"--{kind} names a scorer of kind {scorer.kind}")
        if (state := scorer.job.state) != "finished":
            raise InvalidError(f"scorer {scorer.name!r} is not trained: its job is {state}")
    return found
