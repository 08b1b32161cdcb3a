"""Trains the U-Net."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import optax

from services.core.progress import Progress
from services.numerics.scorers import unet
from services.numerics.scorers.crops import Crops

BATCH = 3  # from each source of crops
LEARNING_RATE = 0.01
WARM_UP = 0.01  # of the training
TARGET_WEIGHT = 5.0  # faint chances of a target matter most; calibration undoes the bias

_optimiser = optax.chain(optax.clip_by_global_norm(1), optax.contrib.muon(1, weight_decay=0.05))


def descend(
    weights: unet.Weights, sources: Sequence[Crops], steps: int, progress: Progress
) -> unet.Weights:
    """A gradient keeps only about one core busy, so each source gets a thread."""

    def slope(weights: unet.Weights, crops: Crops) -> unet.Weights:
        batch = crops.batch(BATCH)  # drawn while the last update runs
        return jax.block_until_ready(_gradient(jax.block_until_ready(weights), *batch))

    state = _optimiser.init(weights)
    with ThreadPoolExecutor(len(sources)) as pool:
        for step in range(steps):
            progress(done := step / steps)
            rate = LEARNING_RATE * min(done / WARM_UP, 1.02 - done)
            weights, state = _update(
                weights, state, rate, *pool.map(partial(slope, weights), sources)
            )
    return weights


@jax.jit
@jax.grad
def _gradient(weights: unet.Weights, *batch: Any) -> jax.Array:
    pixels, noise, target, known, _ = batch
    misfit = optax.sigmoid_binary_cross_entropy(unet.forward(weights, pixels, noise)[0], target)
    return (misfit * known * (1 + (TARGET_WEIGHT - 1) * target)).sum() / (known.sum() + 1)


@jax.jit
def _update(weights: unet.Weights, state: Any, rate: float, *slopes: unet.Weights) -> Any:
    mean = jax.tree.map(lambda *each: sum(each) / len(each), *slopes)
    changes, state = _optimiser.update(mean, state, weights)
    return jax.tree.map(lambda weight, change: weight + rate * change, weights, changes), state
