"""A small U-Net that maps binned pixels and their noise to a target score per binned pixel."""

from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np

type Weights = dict[str, jax.Array]

# XLA's CPU convolutions run no faster on 16 channels than on 32.
WIDTHS = (32, 64, 64, 64)
STRIDE = 2 ** len(WIDTHS)  # an input's sides are multiples of this
SQUARE = 8


def initial_weights(rng: np.random.Generator) -> Weights:
    """Kernels are kept as (taps x inputs, outputs) matrices, the form that Muon optimises."""
    shapes = {"head": (WIDTHS[0], 4)}
    for level, (inputs, width) in enumerate(pairwise((8, *WIDTHS))):
        shapes[f"enter{level}"] = (9 * inputs, width)
        shapes[f"down{level}"] = (9 * width, width)
        if level:
            shapes[f"lift{level}"] = (width, inputs)
            shapes[f"up{level - 1}"] = (9 * inputs, inputs)
    weights: dict[str, np.ndarray] = {}
    for name, shape in shapes.items():
        weights[name] = rng.normal(0, shape[0] ** -0.5, shape)
        weights[f"{name}_bias"] = np.zeros(shape[1])
    return {name: jnp.asarray(value, jnp.float32) for name, value in weights.items()}


def forward(weights: Weights, pixels: jax.Array, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The target scores, shaped as `pixels`: (batch, rows, columns). Then what the inner layers
    see in each square of `SQUARE` cells a side."""

    def convolve(name: str, x: jax.Array) -> jax.Array:
        kernel = weights[name].reshape(3, 3, x.shape[-1], -1)
        y = jax.lax.conv_general_dilated(
            x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        return jax.nn.relu(y + weights[f"{name}_bias"])

    def mix(name: str, x: jax.Array) -> jax.Array:
        return x @ weights[name] + weights[f"{name}_bias"]

    # Shrinking by the Wiener factor makes a well-scanned pixel outweigh its noisy neighbours.
    trust = 1 / (1 + noise**2)
    x = _cells(jnp.stack([pixels * trust, 2 * trust - 1], -1)).transpose(0, 1, 3, 2, 4, 5)
    x = x.reshape(*x.shape[:3], -1)
    skips = []
    for level in range(len(WIDTHS)):
        x = convolve(f"enter{level}", _halved(x) if level else x)
        x = x + convolve(f"down{level}", x)
        skips.append(x)
    seen = [_halved(_halved(skips[0])), _halved(skips[1]), skips[2], x.repeat(2, 1).repeat(2, 2)]
    for level in reversed(range(1, len(WIDTHS))):
        skip = skips[level - 1]
        x = (_cells(skip) + mix(f"lift{level}", x)[:, :, None, :, None]).reshape(skip.shape)
        x = x + convolve(f"up{level - 1}", x)
    scores = mix("head", x).reshape(*x.shape[:3], 2, 2).transpose(0, 1, 3, 2, 4)
    return scores.reshape(pixels.shape), jnp.concatenate(seen, -1)


def _halved(x: jax.Array) -> jax.Array:
    return _cells(x).mean((2, 4))


def _cells(x: jax.Array) -> jax.Array:
    batch, rows, columns, channels = x.shape
    return x.reshape(batch, rows // 2, 2, columns // 2, 2, channels)
