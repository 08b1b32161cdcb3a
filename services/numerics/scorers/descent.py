"""Trains one U-Net."""

from collections.abc import Callable
from typing import Any

import jax
import optax

from services.numerics.scorers import unet
from services.numerics.scorers.crops import Crops

BATCH = 5
LEARNING_RATE = 0.012
WARM_UP = 0.01  # of the training
TARGET_WEIGHT = 5.0  # faint chances of a target matter most; calibration undoes the bias

_optimiser = optax.chain(optax.clip_by_global_norm(1), optax.contrib.muon(1, weight_decay=0.05))


def descend(crops: Crops, share_done: Callable[[int], float]) -> unet.Weights:
    """`share_done` takes the count of steps so far, and training ends when it gives 1."""
    weights = unet.initial_weights(crops.rng)
    state, steps = _optimiser.init(weights), 0
    while (done := share_done(steps)) < 1:
        rate = LEARNING_RATE * min(done / WARM_UP, 1.02 - done)
        batch = crops.batch(BATCH)  # drawn while the last update runs
        weights, state = _update(jax.block_until_ready(weights), state, rate, *batch)
        steps += 1
    return weights


def _loss(weights: unet.Weights, pixels: Any, noise: Any, target: Any, known: Any) -> jax.Array:
    misfit = optax.sigmoid_binary_cross_entropy(unet.forward(weights, pixels, noise), target)
    return (misfit * known * (1 + (TARGET_WEIGHT - 1) * target)).sum() / (known.sum() + 1)


@jax.jit
def _update(weights: unet.Weights, state: Any, rate: float, *batch: Any) -> Any:
    changes, state = _optimiser.update(jax.grad(_loss)(weights, *batch), state, weights)
    return jax.tree.map(lambda weight, change: weight + rate * change, weights, changes), state
