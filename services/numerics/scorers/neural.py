"""The neural scorer: a small U-Net, calibrated on labels that it never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from services.core.arrays import Arrays
from services.core.geometry import Rect, unbin
from services.core.progress import Progress
from services.numerics import bins
from services.numerics.channels.calibration import Calibration
from services.numerics.scorers import unet
from services.numerics.scorers.base import TrainingSet
from services.numerics.scorers.novelty import Novelty
from services.numerics.scorers.shading import evened
from services.numerics.scorers.texture import Texture
from services.numerics.scorers.views import View
from services.numerics.scorers.windows import run_network, warm_up
lazy from services.numerics.scorers.crossfit import crossfit

WINDOW = 128  # cells a side, around a small place


class Reading(NamedTuple):
    targets: np.ndarray
    """Log-odds, for each cell."""
    strangeness: Callable[[], np.ndarray]
    """Gives it for each bin. Above 0, that is stranger than anything in the training slices."""


def networks_of(arrays: Arrays) -> list[unet.Weights]:
    stacked = _under(arrays, "weights.")
    return [
        {name: jnp.asarray(each[index], jnp.float32) for name, each in stacked.items()}
        for index in range(len(stacked["head"]))
    ]


def _under(arrays: Arrays, prefix: str) -> Arrays:
    return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}


def _is_shaded(view: View, even: View) -> bool:
    change = bins.halves(even.pixels - view.pixels).mean(0)
    return bool(np.abs(bins.local_mean(change, bins.wholly(view.seen), 9)).max() > 0.7)


@dataclass(frozen=True)
class NeuralScorer:
    kind: ClassVar[str] = "neural"

    networks: list[unet.Weights]
    """One, or the two that 0.1.0 trained."""
    calibration: Calibration
    texture: Texture
    novelty: Novelty | None
    """None for those of 0.1.0, which were not trained on evened views either."""
    census: np.ndarray
    """Of its held-out posteriors: see `posteriors.maps.census`."""
    noise: float
    """Of one scan of the training slices, in units of their contrast."""
    held_out: Arrays
    """What the summary goes by: see `crossfit`."""

    @classmethod
    def train(cls, data: TrainingSet, progress: Progress) -> Self:
        return cls.from_arrays(crossfit(data, progress))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        texture = Texture(**_under(arrays, "texture."))
        calibration = Calibration(arrays["calibration"])
        noise = float(arrays["noise"])
        held_out = _under(arrays, "held_out.")
        novelty = Novelty(**layers) if (layers := _under(arrays, "novelty.")) else None
        census = arrays["census"]
        return cls(networks_of(arrays), calibration, texture, novelty, census, noise, held_out)

    def to_arrays(self) -> Arrays:
        stacked = jax.tree.map(lambda *each: np.array(each, np.float16), *self.networks)
        groups = {"weights": stacked, "texture": vars(self.texture), "held_out": self.held_out}
        groups["novelty"] = vars(self.novelty) if self.novelty else {}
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
        for sides in (shape, tuple(np.minimum(shape, WINDOW).tolist())):
            warm_up(self.networks[0], sides)

    def read(self, view: View, turn: int = 0) -> np.ndarray:
        """Each cell's log-odds of being a target."""
        return self.examine(view, turn).targets

    def examine(self, view: View, turn: int = 0, where: np.ndarray | None = None) -> Reading:
        """The same, with how strange the tissue is. Far from the cells `where`, it may give NaN.

        Successive turns use another mirror image or network, so that a target which one reading
        overlooks still has its chance with the next.
        """
        turns, network = divmod(turn, len(self.networks))
        run = partial(run_network, self.networks[network], mirror=turns + network, where=where)
        even = evened(view)
        raw, features = run(even if self.novelty else view)
        if not self.novelty and _is_shaded(view, even):
            raw = np.maximum(raw, run(even)[0])
        scores = self.calibration(raw)
        # Labels often stop just short of the frame's edge, but targets do not.
        for side in (scores, scores[::-1], scores.T, scores.T[::-1]):
            side[:2] = side[:3].max(0)

        def strangeness() -> np.ndarray:
            found = self.novelty(features) if self.novelty else np.full(features.shape[:2], -10.0)
            return unbin(found, unet.SQUARE // bins.BIN, scores[:: bins.BIN, :: bins.BIN].shape)

        return Reading(scores, strangeness)

    def read_places(self, view: View, places: Sequence[Rect]) -> list[np.ndarray]:
        """The log-odds of a few small rectangles of cells, for far less than a whole reading."""
        view, found = evened(view) if self.novelty else view, []
        sides = np.minimum(view.pixels.shape, WINDOW)
        for place in places:
            middle = np.array([place.top + place.bottom, place.a + place.b]) // 2
            top, a = np.clip(middle - WINDOW // 2, 0, view.pixels.shape - sides).tolist()
            window = Rect.whole(tuple(sides)).moved(top, a)
            raw, _ = run_network(self.networks[0], View(*(each[window.area] for each in view)))
            found.append(self.calibration(raw[place.within(window).area]))
        return found
