"""Localisations: finding an interval on a line, with any noisy sensor."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dwellwise.wire.base import Name, Reply, Request
from dwellwise.wire.sessions import State

MAX_POSITIONS = 1024
MAX_QUESTIONS = 100_000
MAX_CONTINUOUS_PRIOR_CELLS = 256
MAX_CONTINUOUS_QUESTIONS = 1000  # each adds a row and a column to the posterior
MAX_INLINE_CELLS = 64

Reading = Annotated[float, Field(ge=-1e100, le=1e100)]
Spread = Annotated[float, Field(ge=1e-100, le=1e100)]
Amount = Annotated[float, Field(ge=0, le=1e100)]
Probability = Annotated[float, Field(ge=0, le=1)]
Samples = Annotated[list[Reading], Field(min_length=2, max_length=100_000, fail_fast=True)]
Weights = Annotated[list[Amount], Field(max_length=MAX_POSITIONS, fail_fast=True)]


class GaussianChannel(Request):
    """y is normal. 1 stands for "the target lies within [a, b]", and 0 for "it does not"."""

    kind: Literal["gaussian"] = "gaussian"
    mean0: Reading
    sd0: Spread
    mean1: Reading
    sd1: Spread


class BinaryChannel(Request):
    """y is 0 or 1."""

    kind: Literal["binary"] = "binary"
    false_positive: Probability
    false_negative: Probability


class SampledChannel(Request):
    """Fitted to readings whose true answers were 0 and 1: binary if all are 0 or 1, else normal."""

    kind: Literal["samples"] = "samples"
    samples0: Samples
    samples1: Samples


class TypeSettings(Request):
    cost: Amount
    """W(k), in any unit."""
    channel: GaussianChannel | BinaryChannel | SampledChannel = Field(discriminator="kind")


class Sensor(Request):
    types: list[TypeSettings] = Field(min_length=1, max_length=32, fail_fast=True)
    """For k = 1, 2, ..."""
    cost_weight: Amount = 0.0
    """λ, in bits a unit of cost."""


class Prior(Request):
    weights: list[Weights] | None = Field(
        None, min_length=1, max_length=MAX_POSITIONS, fail_fast=True
    )
    """A square matrix: [i][j] is for an interval from position i to position j. Left out: uniform.
    In the continuous case, i and j count equal cells of [0, 1], and a cell's mass lies evenly."""
    absent: float = Field(0.0, ge=0, lt=1)
    """The probability that there is no target."""


class Stop(Request):
    """The session finishes at the first of these that is met."""

    questions: int | None = Field(None, ge=1, le=MAX_QUESTIONS)
    cost: Amount | None = None
    """Never exceeded: a type that costs more than is left is not asked."""
    entropy: float | None = None
    """In bits. The continuous case's is differential, and falls below 0."""


class LocalisationRequest(Sensor):
    name: Name | None = None
    positions: int | None = Field(None, ge=1, le=MAX_POSITIONS)
    """The target's ends are among 0 to positions − 1. Left out: anywhere in [0, 1]."""
    prior: Prior = Prior()
    stop: Stop = Stop()
    credibility: float = Field(0.95, gt=0, lt=1)
    """The least probability that the credible set holds."""

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if weights := self.prior.weights:
            side = self.positions or len(weights)
            if len(weights) != side or any(len(row) != side for row in weights):
                raise ValueError(f"prior.weights must be {side} rows of {side} numbers")
            if not self.positions and side > MAX_CONTINUOUS_PRIOR_CELLS:
                raise ValueError(
                    f"a continuous prior has at most {MAX_CONTINUOUS_PRIOR_CELLS} rows"
                )
        if not self.positions and (self.stop.questions or 0) > MAX_CONTINUOUS_QUESTIONS:
            raise ValueError(
                f"the continuous case asks at most {MAX_CONTINUOUS_QUESTIONS} questions"
            )
        return self


class ScalarAnswer(Request):
    y: Reading


class ScalarQuestion(Reply):
    """Does the whole target lie within [a, b], both included? Ask with the sensor's type k."""

    id: int
    a: int | float
    b: int | float
    k: int
    cost: float
    u: float
    """F(a, b): the probability that it does."""
    gain: float
    y: float | None = None
    answered_at: datetime | None = None


class CredibleSet(Reply):
    """The hypotheses of highest posterior density."""

    probability: float
    boxes: list[tuple[float, float, float, float]]
    """Each is (least start, greatest start, least end, greatest end), all included."""
    absent: bool
    """Whether "no target" is one of them."""

    def holds(self, start: float, end: float) -> bool:
        return any(s0 <= start <= s1 and e0 <= end <= e1 for s0, s1, e0, e1 in self.boxes)


class Estimate(Reply):
    entropy: float
    """In bits."""
    absent: float
    """The probability that there is no target."""
    best: tuple[int | float, int | float]
    """The start and the end of the likeliest interval, if there is a target."""
    credible: CredibleSet
    mass: list[list[float]] | None
    """The posterior, laid out as the prior's weights. Null above 64 rows: fetch `posterior_id`."""
    edges: list[float] | None
    """Of the continuous case's cells."""
    posterior_id: int


class LocalisationInfo(Reply):
    id: str
    state: State
    reason: str | None
    answered: int
    cost: float
    """Of the answered questions."""
    question: ScalarQuestion | None
    """The open one, while the session is running."""
    estimate: Estimate


class TypeGains(Reply):
    k: int
    cost: float
    best_u: float
    """u*."""
    capacity: float
    best_gain: float
    information: list[float]
    """φ(u, k), in bits."""
    gain: list[float]
    """G(u, k)."""


class Gains(Reply):
    u: list[float]
    types: list[TypeGains]
    best_k: int
    best_gain: float
    """G*."""
