"""Sequential design of phase-encode lines: infer, score every line, measure the best, repeat."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from services.core.progress import Progress
from services.numerics.design.bound import bound
from services.numerics.design.fourier import Lines
from services.numerics.design.inference import Effort, Posterior, draw, infer, spreads_of
from services.numerics.design.model import Model
from services.numerics.design.operators import Array
from services.numerics.design.scales import Prior, Scales, brightness, local_tau

EFFORT = Effort(samples=2, steps=12, inner=1)  # for each line, from a warm start
DEVIATION_EFFORT = Effort(samples=16, steps=14)
FIRST_LOOPS = 4
FIRST_SPREAD = 1e-3


@dataclass(frozen=True)
class Belief:
    """All that is known of a slice. Values are in `unit`s, so that single precision holds them."""

    unit: Array
    kspace: Array
    mask: Array
    tau: Array
    mean: Array
    precisions: Array
    spreads: Array
    gains: Array
    """Of every line, in nats."""


def central_lines(height: int, budget: int) -> list[int]:
    """The band that is measured first, from the centre outwards. Scales and phase come from it."""
    count = min(budget, 2 * max(height // 48, 1) + 1)
    return sorted(range(height), key=lambda line: abs(line - height // 2))[:count]


def _placed(kspace: Array, mask: Array, lines: Sequence[int], values: Array) -> tuple[Array, Array]:
    kspace, mask = kspace.copy(), mask.copy()
    kspace[lines], mask[lines] = values, True
    return kspace, mask


@dataclass(frozen=True)
class Designer:
    """The same lines and values always give the same belief, on any number of cores."""

    prior: Prior
    seed: int = 0

    def first(self, height: int, lines: Sequence[int], values: Array) -> Belief:
        empty = np.zeros((height, values.shape[1]), np.complex128)
        kspace, mask = _placed(empty, np.zeros(height, bool), lines, values)
        unit = np.array(brightness(kspace, mask))
        return self._infer(unit, (kspace / unit).astype(np.complex64), mask, None)

    def updated(self, last: Belief, lines: Sequence[int], values: Array) -> Belief:
        kspace, mask = _placed(last.kspace, last.mask, lines, values / last.unit)
        return self._infer(last.unit, kspace, mask, last)

    def best_lines(self, belief: Belief, count: int) -> tuple[list[int], float]:
        """And their joint gain. Each is scored given those before it, which needs no values."""
        mask, gains = belief.mask.copy(), belief.gains
        chosen: list[int] = []
        total = 0.0
        for _ in range(count):
            if chosen:
                scales = Scales(belief.kspace, belief.mask, self.prior)
                lines = Lines(belief.kspace, mask, scales.lines.noise)
                model = Model(lines, scales.potentials(belief.tau))
                gains = lines.gains(draw(model, list(belief.precisions), EFFORT, self._rng(mask)))
            chosen.append(line := best_line(gains, mask))
            mask[line], total = True, total + float(gains[line])
        return chosen, total

    def bound(self, belief: Belief) -> float:
        return bound(self._model(belief), belief.mean, list(belief.precisions))

    def deviation(self, belief: Belief) -> Array:
        """Each pixel's posterior standard deviation, in the data's own units."""
        precisions = list(belief.precisions)
        samples = draw(self._model(belief), precisions, DEVIATION_EFFORT, self._rng(belief.mask))
        return np.sqrt(Posterior(belief.mean, precisions, samples).variance()) * belief.unit

    def _infer(self, unit: Array, kspace: Array, mask: Array, last: Belief | None) -> Belief:
        scales, rng = Scales(kspace, mask, self.prior), self._rng(mask)
        mean = last.mean if last else scales.lines.zero_filled
        model = scales.model(tau := local_tau(mean))
        if last:
            posterior = infer(model, mean, list(last.spreads), rng, EFFORT)
        else:
            spreads = [FIRST_SPREAD] * len(model.potentials)
            posterior = infer(model, mean, spreads, rng, EFFORT, FIRST_LOOPS)
        return Belief(
            unit,
            kspace,
            mask,
            tau,
            posterior.mean,
            np.stack(posterior.precisions),
            np.stack(spreads_of(model, posterior)),
            scales.lines.gains(posterior.samples),
        )

    def _model(self, belief: Belief) -> Model:
        return Scales(belief.kspace, belief.mask, self.prior).model(belief.tau)

    def _rng(self, mask: Array) -> np.random.Generator:
        return np.random.default_rng([self.seed, int(mask.sum())])


def best_line(gains: Array, mask: Array) -> int:
    return int(np.argmax(np.where(mask, -np.inf, gains)))


def design_lines(
    designer: Designer,
    kspaces: Sequence[Array],
    budget: int,
    progress: Progress = lambda _: None,
) -> list[int]:
    """The lines that tell most about these fully sampled slices together, in the order chosen.

    A line's values are read only once it is chosen, so one slice gives what a session would.
    """
    height = len(kspaces[0])
    order = central_lines(height, budget)
    beliefs = [designer.first(height, order, kspace[order]) for kspace in kspaces]
    while len(order) < budget:
        progress(len(order) / budget)
        order.append(line := best_line(np.sum([b.gains for b in beliefs], 0), beliefs[0].mask))
        pairs = zip(beliefs, kspaces, strict=True)
        beliefs = [designer.updated(belief, [line], kspace[[line]]) for belief, kspace in pairs]
    progress(1.0)
    return order


def mask_of(lines: Sequence[int], height: int) -> Array:
    return np.isin(np.arange(height), lines)
