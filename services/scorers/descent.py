"""Trains one U-Net."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import optax

from services.scorers import unet
from services.scorers.base import Progress
from services.scorers.crops import Crops

BATCH = 8
LEARNING_RATE = 0.015
TARGET_WEIGHT = 2.0  # calibration undoes the bias that this gives the scores


def descend(crops: Crops, steps: int, progress: Progress) -> unet.Weights:
    optimiser, update = _compiled(steps)
    weights = unet.initial_weights(crops.rng)
    state = optimiser.init(weights)
    for step in range(steps):
        batch = crops.batch(BATCH)  # drawn while the last update runs
        weights, state = update(jax.block_until_ready(weights), state, *batch)
        progress(step / steps)
    return weights


@cache
def _compiled(steps: int) -> tuple[Any, Callable[..., Any]]:
    warm_up = min(50, steps // 4)
    rate = optax.join_schedules(
        [
            optax.linear_schedule(0, LEARNING_RATE, warm_up),
            optax.linear_schedule(LEARNING_RATE, LEARNING_RATE / 50, steps - warm_up),
        ],
        [warm_up],
    )
    optimiser = optax.chain(
        optax.clip_by_global_norm(1), optax.contrib.muon(rate, weight_decay=0.03)
    )

    def loss(weights: unet.Weights, pixels: Any, noise: Any, target: Any, known: Any) -> jax.Array:
        misfit = optax.sigmoid_binary_cross_entropy(unet.forward(weights, pixels, noise), target)
        return (misfit * known * (1 + (TARGET_WEIGHT - 1) * target)).sum() / (known.sum() + 1)

    @jax.jit
    def update(weights: unet.Weights, state: Any, *batch: Any) -> Any:
        changes, state = optimiser.update(jax.grad(loss)(weights, *batch), state, weights)
        return optax.apply_updates(weights, changes), state

    return optimiser, update
