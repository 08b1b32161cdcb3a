"""Training crops: labelled tissue, turned and scaled, under uneven simulated noise."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

SIDE = 96  # binned pixels
QUIETEST, NOISIEST = 0.05, 1.8  # noise of a binned pixel, in units of the tissue's contrast


class Crops:
    """Draws crops from standardised slices. Labels are 1 (target), 0, or -1 (unknown)."""

    def __init__(
        self, images: Sequence[np.ndarray], labels: Sequence[np.ndarray], rng: np.random.Generator
    ) -> None:
        self.rng = rng
        # Sampling a 2x2 box filter at every second pixel is binning, at any angle.
        self.images = [ndimage.uniform_filter(image, 2) for image in images]
        self.targets = [ndimage.uniform_filter((label == 1).astype("f4"), 2) for label in labels]
        self.known = [label >= 0 for label in labels]
        self.centres = [
            np.concatenate(
                [
                    np.insert(np.argwhere(each[::4, ::4] == kind) * 4, 0, index, axis=1)
                    for index, each in enumerate(labels)
                ]
            )
            for kind in (0, 1)
        ]

    def batch(self, size: int) -> tuple[np.ndarray, ...]:
        """Return stacks of pixels, their noise, the target share, and where that is known."""
        crops = [self._crop(on_target=index % 3 == 0) for index in range(size)]
        return tuple(np.stack(part).astype(np.float32) for part in zip(*crops, strict=True))

    def _crop(self, on_target: bool) -> tuple[np.ndarray, ...]:
        rng = self.rng
        centres = self.centres[on_target]
        index, *centre = centres[rng.integers(len(centres))]
        stretch = np.diag(2 * np.exp(rng.uniform(-0.2, 0.2) + rng.uniform(-0.15, 0.15, 2)))
        stretch[0] *= rng.choice((-1, 1))
        matrix = _rotation(rng) @ stretch @ _rotation(rng)
        offset = centre - matrix @ (rng.uniform(0.15, 0.85, 2) * SIDE)

        def warp(source: np.ndarray, order: int, mode: str) -> np.ndarray:
            return ndimage.affine_transform(source, matrix, offset, (SIDE, SIDE), None, order, mode)

        clean = warp(self.images[index], 1, "mirror")
        clean = clean * np.exp(rng.normal(0, 0.12)) + rng.normal(0, 0.15)
        noise = self._noise_map()
        grain = rng.standard_normal((SIDE, SIDE), np.float32)
        along_line = rng.uniform(0, 0.5) * (rng.random() < 0.4)
        grain = (1 - along_line) * grain + along_line * np.roll(grain, 1, axis=1)
        brighter_is_noisier = np.maximum(1 + rng.uniform(0, 0.25) * clean, 0.3)
        pixels = clean + grain * noise * brighter_is_noisier * np.exp(rng.normal(0, 0.1))
        return (
            pixels,
            noise,
            warp(self.targets[index], 1, "mirror"),
            warp(self.known[index], 0, "mirror"),
        )

    def _noise_map(self) -> np.ndarray:
        """Patches of dose that ignore the labels, so that the dose is no clue to a target."""
        rng = self.rng
        low, high = np.sort(rng.uniform(np.log(QUIETEST), np.log(NOISIEST), 2))
        high = max(high, rng.uniform(np.log(0.2), np.log(NOISIEST)))
        knots = rng.integers(3, 9)
        spread = np.maximum(1 - np.abs(np.linspace(0, knots - 1, SIDE)[:, None] - range(knots)), 0)
        field = spread @ rng.standard_normal((knots, knots)) @ spread.T
        steps = rng.integers(1, 4)
        share = np.clip(np.round((field + rng.normal(0.2, 0.6)) * 2 * steps) / steps, 0, 1)
        return np.exp(high + share * (low - high))


def _rotation(rng: np.random.Generator) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
