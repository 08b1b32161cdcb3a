"""What real block faces do, for the simulator to act out."""

import numpy as np
from scipy import ndimage

from dwellwise.wire.instruments import Hazard, Simulated
from services.core.geometry import Rect
from services.simulators.tissue import Tissue

LEVELS = {"charging": 80.0, "shadow": 0.0, "smudge": 150.0, "resin": 200.0, "debris": 225.0}
SMUDGE_PX = 2  # a Gaussian's standard deviation


class Block:
    """A tissue under its hazards."""

    def __init__(self, declared: Simulated, tissue: Tissue) -> None:
        self._hazards, self._tissue = declared.hazards, tissue
        self._frame = Rect(0, declared.height, 0, declared.width)
        self.is_swept = False

    def face(self, slice: int) -> int:
        """The tissue's slice that lies under the beam."""
        skips = (each for each in self._hazards if each.kind == "skipped_cut")
        uncut = sum(np.clip(slice - each.at + 1, 0, each.slices or 1) for each in skips)
        return max(slice - int(uncut), 0)

    def window(self, slice: int, rect: Rect) -> np.ndarray:
        grey = self._tissue.window(self.face(slice), rect)
        for hazard in filter(lambda each: self._strikes(each, slice), self._hazards):
            level = LEVELS[hazard.kind] if hazard.level is None else hazard.level
            distance = self._distance(hazard, rect)
            bell = np.exp(-(distance**2) / 2)
            match hazard.kind:
                case "charging":
                    grey = grey + level * bell
                case "shadow":
                    grey = grey * (1 - bell / 2)
                case "smudge":
                    faint = 0.45 * self._blurred(slice, rect) + 0.55 * level
                    grey = grey + np.clip(3 * bell - 1, 0, 1) * (faint - grey)
                case "resin":
                    grey = np.where(distance < 1, level, grey)
                case "debris":
                    y, x = np.ogrid[rect.area]
                    grain = 12 * np.sin(x / 7 + 2 * np.sin(y / 11)) * np.sin(y / 9)
                    grey = np.where(distance < 1, level + grain, grey)
        return grey

    def resin(self, slice: int, rect: Rect) -> np.ndarray:
        """Where it has taken the tissue's place. The other hazards only hide targets."""
        resins = (each for each in self._hazards if each.kind == "resin")
        areas = [self._distance(each, rect) < 1 for each in resins if self._strikes(each, slice)]
        return np.any([np.zeros(rect.shape, bool), *areas], 0)

    def _strikes(self, hazard: Hazard, slice: int) -> bool:
        if hazard.kind == "skipped_cut":
            return False
        if hazard.kind == "debris" and self.is_swept and not hazard.is_stuck:
            return False
        slices = hazard.slices or (1 if hazard.kind == "debris" else np.inf)
        return hazard.at <= slice < hazard.at + slices

    def _distance(self, hazard: Hazard, rect: Rect) -> np.ndarray:
        """From the hazard's centre, in radii."""
        y, x = np.ogrid[rect.area]
        height, width = self._frame.shape
        if hazard.kind == "resin" and hazard.row is None and hazard.column is None:
            return np.broadcast_to(3 * (height - y) / height, rect.shape)
        row = height / 2 if hazard.row is None else hazard.row
        column = width / 2 if hazard.column is None else hazard.column
        return np.hypot(y - row, x - column) / hazard.radius_px

    def _blurred(self, slice: int, rect: Rect) -> np.ndarray:
        reach = 4 * SMUDGE_PX
        wider = Rect(rect.top - reach, rect.bottom + reach, rect.a - reach, rect.b + reach)
        around = wider.overlap(self._frame) or rect
        grey = self._tissue.window(self.face(slice), around).astype(np.float32)
        return ndimage.gaussian_filter(grey, SMUDGE_PX)[rect.within(around).area]
