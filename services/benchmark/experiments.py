"""The paper's experiments (section 5.4.2), run against a server on a labelled stack."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dwellwise import Client, Session
from dwellwise.wire.instruments import Capabilities
from services.benchmark import figures
from services.benchmark.play import Detector, play
from services.benchmark.table import FULL_SCANS, Method, Published
from services.core.progress import Progress
from services.files.tables import Row
from services.results.segmentation.volume import segment


@dataclass(frozen=True)
class Experiment:
    client: Client
    images: Sequence[np.ndarray]
    """8-bit."""
    masks: Sequence[np.ndarray]
    instrument: Capabilities
    scorers: Mapping[str, str]
    """Names, by kind."""
    slow_slices: int
    slice_thickness_nm: float | None
    seed: int

    def run(self, method: Method, out: Path, on_progress: Progress) -> Row:
        """One row of the table. Draws its pictures into `out`, and leaves no session behind."""
        count = self.slow_slices if method.is_slow else None
        images, masks = self.images[:count], self.masks[:count]
        settings = method.settings | {
            "name": f"benchmark: {method.name}",
            "scorer": self.scorers[method.scorer] if method.scorer else None,
            "slice_thickness_nm": self.slice_thickness_nm,
        }
        instrument = self.instrument.model_copy(update={"masks": method.masks})
        detector = Detector(seed=self.seed)
        played = play(self.client, images, masks, instrument, settings, detector, on_progress)
        session = played.session
        try:
            if method.pictured:
                stem = re.sub(r"[^A-Za-z0-9]+", "-", method.name.replace("λ", "lambda"))
                acquired = session.image(0), session.scans(0)
                picture = figures.acquisition(method.name, images[0], masks[0] > 0, *acquired)
                picture.savefig(out / f"{stem}.png")
            accuracy, jaccard = self._downstream(session) if method.segmented else (None, None)
        finally:
            session.delete()
        is_full_dose = settings.get("full_scans", FULL_SCANS) == FULL_SCANS
        return {
            "method": method.name,
            "slices": len(images),
            **vars(played.figures),
            "quality": bool(played.figures.quality and is_full_dose),
            "unscanned": played.unscanned,
            "accuracy": accuracy,
            "jaccard": jaccard,
        } | {
            f"paper_{name}": getattr(method.published, name, None)
            for name in (*Published._fields, "beam_speedup")
        }

    def _downstream(self, session: Session) -> tuple[float, float]:
        """Accuracy and Jaccard index. Every stack is segmented with the same scorer."""
        found = segment(session, self.scorers.get("neural") or self.scorers["svm"])
        wrong = both = 0
        for slice in found.slices:
            marked, true = found.plane(slice) > 0, self.masks[slice] > 0
            wrong += int(np.count_nonzero(marked != true))
            both += int(np.count_nonzero(marked & true))
        return 1 - wrong / (len(found.slices) * marked.size), both / (both + wrong)


def eight_bit(images: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The paper's noise is set in 8-bit grey levels, so any other stack's range stands for them."""
    held = list(images)
    if all(image.dtype == np.uint8 for image in held):
        return held
    low, high = min(float(e.min()) for e in held), max(float(e.max()) for e in held)
    scale = 255 / ((high - low) or 1)
    return [np.rint((image - low) * scale).astype(np.uint8) for image in held]
