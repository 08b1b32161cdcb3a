"""The rows of the paper's Table 1, and the policies that are set beside them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dwellwise.wire.scorers import ScorerKind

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
