"""What an `interval` session believed after each step, kept for its curves and for replay."""

from compression import zstd

import numpy as np
from scipy import special

from dwellwise.wire.sessions import SessionSettings
from services.core.geometry import Rect
from services.numerics.channels.information import entropy_bits
from services.numerics.policies.base import Step
from services.numerics.policies.interval.strips import Strips
from services.numerics.posteriors import maps

STORED = np.dtype("<f2")  # three digits are enough to draw


def belief_after(settings: SessionSettings, sector: Rect, step: Step) -> dict[str, object]:
    """The columns of `QuestionRow` that describe the posterior, where the policy keeps one."""
    if settings.policy != "interval":
        return {}
    if settings.faithful:
        if "log_mass" in step.state:
            mass = np.exp(step.state["log_mass"])
        elif step.posterior:  # the sector's last step leaves no state
            mass = step.posterior["intervals"]
        else:
            return {}
        entropy = entropy_bits(np.append(mass, max(1 - mass.sum(), 0)))
        triangle = zstd.compress(mass.astype(STORED).tobytes(), 1)
        return {"entropy": float(entropy), "triangle": triangle}
    if step.posterior is None:
        return {}
    p = block_probabilities(Strips(settings, sector), step.posterior)
    return {"entropy": float(entropy_bits(np.stack([p, 1 - p], -1)).sum())}


def block_probabilities(strips: Strips, posterior: dict[str, np.ndarray]) -> np.ndarray:
    codes = strips.highest(posterior["map"], int(posterior["cell"]))
    return special.expit(maps.dequantise(codes).astype(np.float64))


def read_triangle(stored: bytes, blocks: int) -> np.ndarray:
    flat = np.frombuffer(zstd.decompress(stored), STORED)
    return flat.reshape(blocks, blocks).astype(np.float64)
