"""The file that `dwellwise calibrate` writes and `dwellwise train --noise` reads."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ValidationError

from dwellwise.wire.base import Request
from dwellwise.wire.instruments import Noise
from services.core.errors import InvalidError


class Calibration(Request):
    noise: Noise
    """Of one scan, in the detector's units."""
    scan_time_ns: float | None = None
    """The dwell time of that scan, where it is known."""
    command_overhead_ms: float | None = None
    line_overhead_us: float | None = None
    """Only a live instrument can be timed."""
    pixel_type: str | None = None
    """The NumPy type of the pixels that were measured."""
    grey_range: tuple[float, float] | None = None
    """The grey levels that the fit covers."""
    held_out_error: float | None = None
    """The worst relative error in a pair's noise, when predicted from the other pairs."""

    @classmethod
    def load(cls, file: Path) -> Self:
        try:
            return cls.model_validate_json(file.read_bytes())
        except ValidationError as error:
            first = error.errors()[0]
            fault = " ".join([*map(str, first["loc"]), first["msg"]])
            raise InvalidError(f"{file} is not from `dwellwise calibrate`: {fault}") from error

    def noise_for(self, dtype: np.dtype[Any]) -> Noise:
        """Refuses images that cannot be in the units that were measured."""
        measured = self.pixel_type or "float"
        if "int" in measured and dtype.kind in "iu" and measured != dtype.name:
            raise InvalidError(
                f"the noise was measured on {measured} pixels, but the images are {dtype.name}; "
                "save both with the same bit depth"
            )
        return self.noise
