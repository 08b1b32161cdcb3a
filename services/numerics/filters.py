"""Filters over a plane, mirrored at its edges. OpenCV's take a fifth of the time of SciPy's."""

import cv2
import numpy as np

cv2.setNumThreads(1)  # the network and the other sessions need the other cores


def box_mean(plane: np.ndarray, side: int) -> np.ndarray:
    """The plane may have layers, along its last axis."""
    return cv2.blur(plane, (side, side), borderType=cv2.BORDER_REFLECT).reshape(plane.shape)


def gaussian(plane: np.ndarray, sigma: float) -> np.ndarray:
    side = 2 * round(3 * sigma) + 1
    return cv2.GaussianBlur(plane, (side, side), sigma, borderType=cv2.BORDER_REFLECT)


def correlated(plane: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    return cv2.sepFilter2D(plane, -1, across, down, borderType=cv2.BORDER_REFLECT)


def greatest(plane: np.ndarray, reach: int) -> np.ndarray:
    """Within `reach` along each axis, or the least if that is negative."""
    if not reach:
        return plane
    spread, square = (
        cv2.dilate if reach > 0 else cv2.erode,
        np.ones((2 * abs(reach) + 1,) * 2, "u1"),
    )
    return spread(plane.view("u1") if plane.dtype == bool else plane, square).view(plane.dtype)


def enlarged(plane: np.ndarray, times: int) -> np.ndarray:
    """Bilinearly."""
    return cv2.resize(plane, None, fx=times, fy=times, interpolation=cv2.INTER_LINEAR)
