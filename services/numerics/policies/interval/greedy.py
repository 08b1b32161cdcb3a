"""The greedy choice of a question, which theorem 4.2 shows to be optimal."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from services.numerics.channels.information import QuestionType
from services.numerics.posteriors.intervals import Span


class Choice(NamedTuple):
    span: Span
    k: int
    """Counts from 1, as in the paper."""
    gain: float


def choose(
    types: Sequence[QuestionType], nearest: Callable[[QuestionType], list[Span]]
) -> Choice | None:
    """Line 2 of Algorithm 1: the (a, b, k) of greatest G(F(a, b), k), if any can be asked.

    φ is concave, so a type's best interval is one of the two whose F is `nearest` to its u*.
    """
    best = None
    for k, each in sorted(enumerate(types, 1), key=lambda pair: -pair[1].best_gain):
        if best and best.gain >= each.best_gain:
            break
        spans = nearest(each)
        for span, gain in zip(spans, each.gain([span.u for span in spans]).tolist(), strict=True):
            if best is None or gain > best.gain:
                best = Choice(span, k, gain)
    return best
