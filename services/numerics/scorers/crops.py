"""Training crops: labelled tissue, turned and scaled, under hazards and uneven simulated noise."""

import copy
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from services.core.geometry import bin_mean
from services.numerics.scorers.shading import Shading
from services.numerics.scorers.unet import SQUARE
from services.numerics.scorers.views import View

SIDE = 128  # binned pixels
QUIETEST, NOISIEST = 0.05, 1.8  # noise of a binned pixel, in units of the tissue's contrast
CHARGED, SMUDGED, EMPTY = 0.08, 0.03, 0.06  # shares of the crops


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
                    np.insert(_some(each == kind, rng), 0, index, axis=1)
                    for index, each in enumerate(labels)
                ]
            )
            for kind in (0, 1)
        ]

    def drawing_with(self, rng: np.random.Generator) -> Crops:
        """The same slices, for another thread."""
        other = copy.copy(self)
        other.rng = rng
        return other

    def batch(self, size: int, foreign_share: float = 0) -> tuple[np.ndarray, ...]:
        """Return stacks of pixels, their noise, the target share, where that is known, and the
        share that is foreign."""
        crops = [self._crop(self.rng.random() < 0.4, foreign_share) for _ in range(size)]
        return tuple(np.stack(part).astype(np.float32) for part in zip(*crops, strict=True))

    def _crop(self, on_target: bool, foreign_share: float) -> tuple[np.ndarray, ...]:
        rng = self.rng
        clean, target, known = self._tissue(on_target)
        if rng.random() < 0.4:  # a target among new neighbours
            other = self._tissue(on_target=True)
            cover = np.minimum(4 * ndimage.uniform_filter(other[1], 7), 1)
            clean, target, known = (
                below + cover * (above - below)
                for below, above in zip((clean, target, known), other, strict=True)
            )
        focus, gamma, shading = (
            rng.uniform(-1, 0.5),
            rng.normal(0, 0.06),
            rng.normal(0, 0.12, (6, 6)),
        )
        clean = clean + focus * (clean - ndimage.uniform_filter(clean, 3))
        clean = clean + gamma * (np.minimum(clean**2, 9) - 1) + _smooth(shading)
        clean = clean * np.exp(rng.normal(0, 0.12)) + rng.normal(0, 0.15)
        foreign = np.zeros((SIDE, SIDE), np.float32)
        if rng.random() < SMUDGED + foreign_share / 6:
            faint = ndimage.gaussian_filter(clean, rng.uniform(0, 1.5)) * rng.uniform(0.3, 0.7)
            clean = clean + self._patch(rng.uniform(2, 25)) * (faint + rng.normal(0, 0.8) - clean)
        if (chance := rng.random()) < EMPTY + foreign_share:
            cover = self._patch(rng.uniform(1, 6))
            if chance < EMPTY:
                above = np.array(rng.choice((1, 1, -1)) * rng.uniform(0.5, 3))
            else:
                above, foreign = self._foreign(), cover
            clean = clean + cover * (above - clean)
            target, known = target * (1 - cover), np.maximum(known, cover)
        if rng.random() < CHARGED + foreign_share / 2:
            bell = self._bell(rng.uniform(20, 80))
            clean = clean * (1 + bell * rng.uniform(-0.6, 0.3)) + bell * rng.uniform(-3.5, 3.5)
        noise = self._noise_map()
        grain = rng.standard_normal((SIDE, SIDE), np.float32)
        along_line = rng.uniform(0, 0.5) * (rng.random() < 0.4)
        grain = (1 - along_line) * grain + along_line * np.roll(grain, 1, axis=1)
        brighter_is_noisier = np.maximum(1 + rng.uniform(0, 0.25) * clean, 0.3)
        pixels = clean + grain * noise * brighter_is_noisier * np.exp(rng.normal(0, 0.1))
        view = View(pixels.astype(np.float32), (noise**2).astype(np.float32))
        pixels, variance = Shading(view).evened(0, 1)  # a crop is too small to have its own levels
        return pixels, np.sqrt(variance), target, known, bin_mean(foreign, SQUARE)

    def _bell(self, sigma: float) -> np.ndarray:
        centre = self.rng.uniform(0, SIDE, (2, 1))
        return np.outer(*np.exp(-((np.arange(SIDE) - centre) ** 2) / (2 * sigma**2)))

    def _patch(self, edge: float) -> np.ndarray:
        """From 0 outside a random shape to 1 inside, over `edge` cells."""
        rng = self.rng
        radius = np.exp(rng.uniform(np.log(25), np.log(120)))
        direction = _rotation(rng)[0]
        centre = rng.uniform(0.2, 0.8, 2) * SIDE + direction * radius * rng.uniform(0, 0.8)
        distance = np.hypot(*np.ix_(*(np.arange(SIDE) - centre[:, None])))
        return np.clip((radius - distance + _smooth(rng.normal(0, 6, (5, 5)))) / edge, 0, 1)

    def _foreign(self) -> np.ndarray:
        """Something that is neither this tissue nor resin."""
        rng = self.rng
        match rng.integers(8):
            case 0 | 6 | 7:
                return -self._tissue(rng.random() < 0.5)[0] + rng.normal(0, 0.3)
            case 1:
                picture = self._tissue(False, zoom=rng.choice((0.4, 3)) * rng.uniform(0.8, 1.2))[0]
            case 2:
                picture = ndimage.gaussian_filter(self._tissue(False)[0], rng.uniform(3, 8))
            case kind:
                sigma = np.exp(rng.uniform(-0.5, 2.3) + rng.normal(0, 0.3, 2))
                picture = ndimage.gaussian_filter(rng.standard_normal((SIDE, SIDE)), sigma)
                picture /= picture.std()
                if kind > 3:  # grains, or thin lines
                    picture = np.tanh(3 * (picture if kind == 4 else np.abs(picture)))
                    picture *= rng.choice((-1, 1))
        contrast = np.exp(rng.uniform(-0.9, 0.6)) / max(picture.std(), 1e-3)
        brightness = rng.normal(0, 0.4 if rng.random() < 0.6 else 2)
        return (picture - picture.mean()) * contrast + brightness

    def _tissue(self, on_target: bool, zoom: float = 1) -> tuple[np.ndarray, ...]:
        rng = self.rng
        centres = self.centres[on_target]
        index, *centre = centres[rng.integers(len(centres))]
        stretch = np.diag(2 / zoom * np.exp(rng.uniform(-0.2, 0.2) + rng.uniform(-0.15, 0.15, 2)))
        stretch[0] *= rng.choice((-1, 1))
        knots = np.indices((6, 6)).T * (SIDE - 1) / 5 - rng.uniform(0.15, 0.85, 2) * SIDE
        knots = knots @ _rotation(rng) @ stretch @ _rotation(rng) + centre
        places = np.rint(_smooth((knots + rng.normal(0, 3, knots.shape)).T)).astype(np.intp)
        last = np.array(self.images[index].shape)[:, None, None] - 1
        rows, columns = np.maximum(last - np.abs(last - np.abs(places)), 0)  # mirrored at the edges
        flat = rows * self.images[index].shape[1] + columns
        layers = (self.images, self.targets, self.known)
        return tuple(layer[index].take(flat).astype(np.float32) for layer in layers)

    def _noise_map(self) -> np.ndarray:
        """Patches of dose that ignore the labels, so that the dose is no clue to a target."""
        rng = self.rng
        low, high = np.sort(rng.uniform(np.log(QUIETEST), np.log(NOISIEST), 2)).tolist()
        high = max(high, rng.uniform(np.log(0.2), np.log(NOISIEST)))
        knots = rng.integers(3, 9)
        field = _smooth(rng.standard_normal((knots, knots)))
        steps = rng.integers(1, 4)
        share = np.clip(np.round((field + rng.normal(0.2, 0.6)) * 2 * steps) / steps, 0, 1)
        return np.exp(high + share * (low - high))


def _rotation(rng: np.random.Generator) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _smooth(knots: np.ndarray) -> np.ndarray:
    """Bilinear interpolation of a square of values over a crop."""
    count = knots.shape[-1]
    spread = np.maximum(1 - np.abs(np.linspace(0, count - 1, SIDE)[:, None] - np.arange(count)), 0)
    return spread @ knots @ spread.T


def _some(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows and columns of one in 16 of the set pixels, and of one at least."""
    flat = np.flatnonzero(pixels)
    return np.column_stack(np.unravel_index(rng.choice(flat, -(-flat.size // 16)), pixels.shape))
