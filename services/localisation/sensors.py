"""From a caller's description of a sensor to question types, and what each is worth."""

from functools import lru_cache

import numpy as np

from dwellwise.wire.localisations import (
    BinaryChannel,
    Gains,
    GaussianChannel,
    SampledChannel,
    Sensor,
    TypeGains,
    TypeSettings,
)
from services.core.errors import InvalidError
from services.numerics.channels.answers import Binary, Gaussian
from services.numerics.channels.information import QuestionType

CURVE_POINTS = 101
LEAST_SD = 1e-100


def fitted(sensor: Sensor) -> list[TypeSettings]:
    """The sensor's types, with each set of samples replaced by the channel that fits it."""
    return [
        TypeSettings(cost=each.cost, channel=_fit(each.channel, k))
        if isinstance(each.channel, SampledChannel)
        else each
        for k, each in enumerate(sensor.types, 1)
    ]


def question_types(sensor: Sensor) -> list[QuestionType]:
    types = [_type(each, sensor.cost_weight) for each in fitted(sensor)]
    for k, each in enumerate(types, 1):
        if not each.is_informative:
            raise InvalidError(
                f"the channel of type {k} carries no information: it answers alike whether or not "
                "the target lies within the interval"
            )
    return types


def gains(sensor: Sensor) -> Gains:
    u = np.linspace(0, 1, CURVE_POINTS)
    types = [
        TypeGains(
            k=k,
            cost=each.cost,
            best_u=each.best_u,
            capacity=each.capacity,
            best_gain=each.best_gain,
            information=each.information(u).tolist(),
            gain=each.gain(u).tolist(),
        )
        for k, each in enumerate(question_types(sensor), 1)
    ]
    best = max(types, key=lambda each: each.best_gain)
    return Gains(u=u.tolist(), types=types, best_k=best.k, best_gain=best.best_gain)


@lru_cache(maxsize=1024)
def _type(settings: TypeSettings, cost_weight: float) -> QuestionType:
    kind = Binary if isinstance(settings.channel, BinaryChannel) else Gaussian
    channel = kind(**settings.channel.model_dump(exclude={"kind"}))
    return QuestionType(channel, settings.cost, cost_weight)


def _fit(samples: SampledChannel, k: int) -> GaussianChannel | BinaryChannel:
    noes, yeses = np.array(samples.samples0), np.array(samples.samples1)
    if np.isin([*noes, *yeses], (0, 1)).all():
        # Half a count of each answer, so that an error that no sample shows stays possible.
        rate0, rate1 = ((each.sum() + 0.5) / (len(each) + 1) for each in (noes, 1 - yeses))
        if noes.mean() == yeses.mean():
            rate1 = 1 - rate0
        return BinaryChannel(false_positive=rate0, false_negative=rate1)
    if min(np.ptp(noes), np.ptp(yeses)) == 0:
        raise InvalidError(f"samples0 and samples1 of type {k} must each vary, to show their noise")
    return GaussianChannel(**vars(Gaussian.fit(noes, yeses, LEAST_SD)))
