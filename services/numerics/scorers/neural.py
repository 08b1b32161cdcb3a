"""The neural scorer: a few small U-Nets, calibrated on the labels that each never saw."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np

from services.core.arrays import Arrays
from services.core.progress import Progress
from services.numerics.channels.calibration import Calibration
from services.numerics.scorers import unet
from services.numerics.scorers.base import TrainingSet
from services.numerics.scorers.texture import Texture
from services.numerics.scorers.views import UNSEEN, View
lazy from services.numerics.scorers.crossfit import crossfit

_forward = jax.jit(unet.forward)


def raw_scores(weights: unet.Weights, view: View, mirror: int = 0) -> np.ndarray:
    """`mirror`'s two lowest bits say which ways to flip the view for the network."""
    flip = np.s_[:: -1 if mirror & 1 else 1, :: -1 if mirror & 2 else 1]
    rows, columns = view.pixels.shape
    spare = [(0, -side % unet.STRIDE) for side in (rows, columns)]
    noise = np.sqrt(np.minimum(view.variance, UNSEEN))
    inputs = (np.pad(each[flip], spare, "symmetric")[None] for each in (view.pixels, noise))
    return np.asarray(_forward(weights, *inputs))[0, :rows, :columns][flip]


@dataclass(frozen=True)
class NeuralScorer:
    kind: ClassVar[str] = "neural"

    networks: list[unet.Weights]
    calibration: Calibration
    texture: Texture
    census: np.ndarray
    """Of its held-out posteriors: see `posteriors.maps.census`."""
    noise: float
    """Of one scan of the training slices, in units of their contrast."""
    held_out: Arrays
    """What forecasts and the summary go by: see `crossfit`."""

    @classmethod
    def train(cls, data: TrainingSet, progress: Progress) -> Self:

        return cls.from_arrays(crossfit(data, progress))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        def under(prefix: str) -> Arrays:
            return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

        stacked = under("weights.")
        networks = [
            {name: jnp.asarray(each[index], jnp.float32) for name, each in stacked.items()}
            for index in range(len(stacked["head"]))
        ]
        texture = Texture(**under("texture."))
        calibration = Calibration(arrays["calibration"])
        noise = float(arrays["noise"])
        return cls(networks, calibration, texture, arrays["census"], noise, under("held_out."))

    def to_arrays(self) -> Arrays:
        stacked = jax.tree.map(lambda *each: np.array(each, np.float16), *self.networks)
        groups = {"weights": stacked, "texture": vars(self.texture), "held_out": self.held_out}
        return {
            "calibration": self.calibration.log_odds,
            "census": self.census,
            "noise": np.array(self.noise),
        } | {f"{group}.{name}": v for group, each in groups.items() for name, v in each.items()}

    def summary(self) -> dict[str, Any]:
        figures = {name: each.item() for name, each in self.held_out.items() if each.ndim == 0}
        return figures | {"warnings": self.warnings()}

    def warnings(self) -> list[str]:
        found, held_out = [], self.held_out
        if (profiles := held_out["labelled_targets"]) < 30:
            found.append(f"only {profiles} target cross-sections are labelled; label 30 or more")
        if self.margin_px:
            found.append("the labels are partial, so targets' edges get a wider margin")
        if held_out["jaccard"] < 0.5:
            found.append("the scorer finds held-out targets poorly; expect little saving")
        return found

    @property
    def margin_px(self) -> int:
        """Strokes keep clear of targets' edges, so no held-out label vouches for those."""
        return 4 if self.held_out["labelled_share"] < 0.5 else 0

    def warm_up(self, shape: tuple[int, int]) -> None:
        """Compile for views of this shape, before the beam is waiting."""
        spec = jax.ShapeDtypeStruct((1, *(side + -side % unet.STRIDE for side in shape)), "float32")
        _forward.lower(self.networks[0], spec, spec).compile()

    def read(self, view: View, turn: int = 0) -> np.ndarray:
        """Each cell's log-odds of being a target.

        Successive turns use another network and mirror image, so that a target which one reading
        overlooks still has its chance with the next.
        """
        turns, network = divmod(turn, len(self.networks))
        scores = self.calibration(raw_scores(self.networks[network], view, turns + network))
        # Labels often stop just short of the frame's edge, but targets do not.
        for side in (scores, scores[::-1], scores.T, scores.T[::-1]):
            side[:2] = side[:3].max(0)
        return scores
