"""Whether a small area looks like the training slices, by what the network's inner layers see.

The network's score cannot tell: on foreign tissue it misses targets with full confidence. So a
second, small one learns to tell the training tissue from made-up foreign patches.
"""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace

import jax.numpy as jnp
import numpy as np
from scipy import ndimage
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.neural_network import MLPClassifier

from services.numerics.filters import box_mean

CONTEXTS = (3, 7)  # squares a side
HIDDEN, EPOCHS = 96, 8
SAMPLES = 24  # of a crop's squares
HEADROOM = 1.0  # log-odds
ODD = -4.0  # nine tenths of any training slice lie below it


@dataclass(frozen=True)
class Novelty:
    inner: np.ndarray
    outer: np.ndarray
    """Two layers' weights, each with its bias as the last row."""

    @classmethod
    def fit(
        cls, crops: Iterable[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator
    ) -> Novelty:
        """From each crop's features, and the share of each of its squares that is foreign."""
        rows, truths = [], []
        for features, foreign in crops:
            chosen = rng.choice(foreign.size, SAMPLES, replace=False)
            seen = np.concatenate([_in_context(features, side) for side in CONTEXTS], -1)
            rows.append(seen.reshape(foreign.size, -1)[chosen])
            truths.append(foreign.ravel()[chosen] > 0.5)
        x = np.concatenate(rows)
        mean, spread = x.mean(0), x.std(0) + 0.1 * x.std()
        layers = MLPClassifier(
            (HIDDEN,), alpha=0.01, batch_size=256, max_iter=EPOCHS, random_state=0
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            layers.fit((x - mean) / spread, np.concatenate(truths))
        (inner, outer), (inner_bias, outer_bias) = layers.coefs_, layers.intercepts_
        inner = inner / spread[:, None]
        return cls(np.vstack([inner, inner_bias - mean @ inner]), np.vstack([outer, outer_bias]))

    def lenient_to(self, familiar: Iterable[np.ndarray]) -> Novelty:
        """Lowered, if need be, until it finds nothing strange in these slices' features."""
        maps = [self(each) for each in familiar]
        most = max(ndimage.minimum_filter(each, 3).max() for each in maps)
        usual = max(np.quantile(each, 0.9) for each in maps)
        outer = self.outer.copy()
        outer[-1] -= max(most + HEADROOM, usual - ODD, 0)
        return replace(self, outer=outer)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Each square's log-odds of being foreign."""
        flat = features.reshape(-1, features.shape[-1])
        weights = np.hstack(np.split(self.inner[:-1], len(CONTEXTS)))
        mixed = np.asarray(jnp.matmul(flat, weights)).reshape(
            *features.shape[:2], -1
        )  # on all cores
        layers = zip(np.dsplit(mixed, len(CONTEXTS)), CONTEXTS, strict=True)
        parts = (box_mean(each, side) for each, side in layers)
        hidden = np.maximum(sum(parts) + self.inner[-1].astype(np.float32), 0)
        return (hidden @ self.outer[:-1].astype(np.float32) + self.outer[-1])[..., 0]


def _in_context(features: np.ndarray, side: int) -> np.ndarray:
    return np.dstack(
        [box_mean(each, side) for each in np.dsplit(features, 2)]
    )  # 128 layers at most
