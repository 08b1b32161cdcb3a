"""A user's file as fully sampled, centred k-space, or a refusal that says why it is none."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import fft

from dwellwise.wire.kspace import Content, Reading
from services.core.arrays import require_finite
from services.core.errors import InvalidError
from services.files.mr import READERS, require_matrix, require_room
from services.files.planes import blaming
from services.numerics.design.fourier import to_image, to_kspace

CLEAR_LEAD = 0.15  # in the share of the energy near the origin
MOST_ZEROS = 0.2  # coarse quantisation leaves some zeros in k-space, and undersampling more


class Series(Sequence[np.ndarray]):
    """Each slice is read and transformed when it is asked for."""

    def __init__(self, file: Path, reading: Reading) -> None:
        self.file, self._transpose = file, reading.transpose
        if not file.exists() and file.with_name(f"{file.name}.cfl").exists():
            file = file.with_name(f"{file.name}.cfl")  # BART's commands leave out the suffix
        with blaming(self.file):
            if (read := READERS.get(file.suffix.lower())) is None:
                raise InvalidError(
                    "its format is unknown; use .npy, NIfTI (.nii, .nii.gz), BART's .cfl, "
                    "PNG or TIFF"
                )
            self._planes, self.notes, depth = read(file, reading)
            if len(self._planes) == 0:
                raise InvalidError("it holds no slice")
            require_matrix(self._planes[0].shape)
            probe = self._plane(len(self) // depth // 2 * depth + depth // 2)
            self.height, self.width = probe.shape
            self.content: Content = reading.content or self._content_of(probe)
            at_centre, at_corners = _near_origin(probe)
            self._is_centred = self.content == "image" or at_centre >= at_corners
            if not self._is_centred:
                self.notes.append("its k-space begins at the origin, and is shifted to the centre")
            if self.content == "kspace" and depth > 1:
                self._decode_depth(depth)

    def __len__(self) -> int:
        return len(self._planes)

    def __getitem__(self, index: Any) -> Any:
        number = range(len(self))[index]
        with blaming(self.file):
            plane = self._plane(number)
            if self.content == "image":
                return to_kspace(plane)
            kspace = plane if self._is_centred else fft.fftshift(plane)
            _require_full(kspace)
            return kspace

    def _plane(self, number: int) -> np.ndarray:
        plane = self._planes[number]
        if plane.dtype.kind not in "biufc":
            raise InvalidError(f"it holds values of type {plane.dtype}, and no numbers")
        plane = np.array(plane.T if self._transpose else plane, np.complex128, order="C")
        require_finite(np.abs(plane), f"slice {number}")
        return plane

    def _content_of(self, plane: np.ndarray) -> Content:
        if not plane.imag.any():
            self.notes.append("it is read as an image, because its values are real")
            return "image"
        own, other = max(_near_origin(plane)), max(_near_origin(to_image(plane)))
        shares = f"{own:.0%} of its energy lies near the origin, and {other:.0%} of its transform's"
        if abs(own - other) < CLEAR_LEAD:
            raise InvalidError(
                f"it may be an image or k-space, because {shares}; say which with --content"
            )
        self.notes.append(f"it is read as {'k-space' if own > other else 'an image'}: {shares}")
        return "kspace" if own > other else "image"

    def _decode_depth(self, depth: int) -> None:
        stored = np.asarray(self._planes)
        require_room(stored.shape)
        volumes = stored.reshape(-1, depth, *stored.shape[1:])
        _require_full(np.abs(volumes[0]).max(axis=2))
        slices = fft.fftshift(fft.ifft(fft.ifftshift(volumes, 1), axis=1, norm="ortho"), 1)
        self._planes = slices.reshape(stored.shape)
        self.notes.append("it is 3D k-space, so its third dimension is transformed to slices")


def _near_origin(plane: np.ndarray) -> tuple[float, float]:
    """The shares of its energy in a box of an eighth a side, at the centre and over the corners."""
    energy = (np.abs(plane) / (np.abs(plane).max() or 1)) ** 2
    box = tuple(slice(n // 2 - n // 16 - 1, n // 2 + n // 16 + 2) for n in plane.shape)
    total = energy.sum() or 1
    return energy[box].sum() / total, fft.fftshift(energy)[box].sum() / total


def _require_full(kspace: np.ndarray) -> None:
    """Zeros all around are padding. Zeros inside, or on one side only, were never measured."""
    if not (measured := kspace != 0).any():
        return
    rows, columns = (np.flatnonzero(measured.any(axis)) for axis in (1, 0))
    inside = measured[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    is_lopsided = abs(rows[0] - (len(kspace) - 1 - rows[-1])) > max(len(kspace) // 32, 2)
    has_gaps = inside.shape != (len(rows), len(columns))
    if is_lopsided or has_gaps or 1 - inside.mean() > MOST_ZEROS:
        raise InvalidError(
            f"its k-space is undersampled ({1 - measured.mean():.0%} of it is zero); a design "
            "needs every line, so give a fully sampled scan or an image"
        )
