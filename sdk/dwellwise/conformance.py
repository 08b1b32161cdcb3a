"""Checks that an adapter does what it declares. It needs a focused specimen with some structure."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from dwellwise.hardware import Hardware
from dwellwise.instrument import InstrumentError, Scan

PATCH_PX = 128
SHARP_SCANS = 256
SEARCH_PX = 3

Edges = tuple[int, int, int, int]


class Finding(NamedTuple):
    outcome: Literal["pass", "FAIL", "skip"]
    check: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.outcome}  {self.check}" + (f": {self.detail}" if self.detail else "")


class _SkipError(Exception):
    pass


def conform(hardware: Hardware, cut: bool = False) -> Iterator[Finding]:
    """Each check's finding, as it is made. Only with `cut` does the specimen lose a slice."""
    kit = _Kit(hardware, cut)
    checks: dict[str, Callable[[], None]] = {
        "whole frame, corners and thin strips": kit.shapes,
        "each scan is a new frame": kit.fresh_frames,
        "rectangles land where they are aimed": kit.placement,
        "more scans lower the noise and keep the level": kit.dose,
        "dwell times and integration": kit.exposures,
        "no setting is left over": kit.leftovers,
        "masks": kit.masks,
        "detector range": kit.detector_range,
        "scanning after a blank": kit.blanking,
        "autofocus": kit.autofocus,
        "sweep": kit.sweep,
        "cut": kit.cut,
    }
    for name, check in checks.items():
        try:
            check()
        except _SkipError as why:
            yield Finding("skip", name, str(why))
        except InstrumentError as fault:
            yield Finding("FAIL", name, str(fault))
        else:
            yield Finding("pass", name)


class _Kit:
    def __init__(self, hardware: Hardware, may_cut: bool) -> None:
        self._hardware, self._declared, self._may_cut = hardware, hardware.capabilities, may_cut
        height, width = self._declared.height, self._declared.width
        # Off centre and not square, so that a flip or a transposition shows.
        self._patch = self._edges(height // 5, width // 3, PATCH_PX * 3 // 4, PATCH_PX)
        self._sharp_scans = self._declared.split_scans(SHARP_SCANS)[0]

    def shapes(self) -> None:
        height, width = self._declared.height, self._declared.width
        self._scan((0, height, 0, width), 1)
        for top, a in product((0, height - 1), (0, width - 1)):
            self._scan(self._edges(top, a, 1, 1), 1)
        self._scan(self._edges(height // 2, 0, 1, width), 1)
        self._scan(self._edges(0, width // 2, height, 1), 1)

    def fresh_frames(self) -> None:
        first, second = self._scan(self._patch, 1), self._scan(self._patch, 1)
        _expect(np.ptp(first) > 0, "the frame is blank")
        _expect(not np.array_equal(first, second), "two scans gave the very same pixels")

    def placement(self) -> None:
        whole = self._scan((0, self._declared.height, 0, self._declared.width), self._sharp_scans)
        top, bottom, a, b = self._patch
        reach = SEARCH_PX + 2 * self._declared.drift_px
        padded = np.pad(whole, reach, "edge")
        match = {
            (down - reach, right - reach): _correlation(
                self._sharp, padded[top + down : bottom + down, a + right : b + right]
            )
            for down, right in product(range(2 * reach + 1), repeat=2)
        }
        shift = max(match, key=match.__getitem__)
        _expect(match[shift] > 0.5, "a rectangle is unlike that part of the whole frame")
        _expect(max(map(abs, shift)) <= reach - SEARCH_PX, f"it lands {shift} (rows, columns) off")

    def dose(self) -> None:
        few = self._declared.split_scans(max(self._sharp_scans // 16, 1))[0]
        if self._sharp_scans < 8 * few:
            raise _SkipError("one command cannot give enough scans")
        self._expect_same_level(self._scan(self._patch, few), f"at {few} scans")
        ratio = self._noise(few) / max(self._noise(self._sharp_scans), 1e-30)
        times = self._sharp_scans / few
        _expect(
            ratio > times**0.25,  # halfway, on a log scale, to the square root of shot noise
            f"{times:.0f} times the scans lower the noise by only {ratio:.2f}",
        )

    def exposures(self) -> None:
        """Up to the largest dose that the kit gives a pixel at once."""
        declared, most = self._declared, 4 * SHARP_SCANS
        for dwell_ns in declared.dwells_ns or (declared.scan_time_ns,):
            if dwell_ns <= min(most * declared.scan_time_ns, declared.max_dwell_ns or np.inf):
                self._hardware.scan(Scan(*self._patch, dwell_ns, 1))
        for frames in declared.integration or ():
            pixels = self._hardware.scan(Scan(*self._patch, declared.scan_time_ns, frames))
            if frames >= 16:  # fewer are so noisy that clipping moves their level
                self._expect_same_level(pixels, f"with {frames} frames")
                noise = np.std(pixels - self._sharp)
                _expect(noise < 0.6 * self._noise(1), f"{frames} frames are as noisy as one")

    def leftovers(self) -> None:
        """The same command, after a long and integrated one and after a short one."""
        declared, noises = self._declared, []
        fewest, most = declared.integration or (1, 1)
        long_ns = declared.exposure(declared.split_scans(16)[0]).dwell_ns
        for exposure in ((long_ns, max(fewest, min(most, 16))), declared.exposure(1)):
            self._hardware.scan(Scan(*self._edges(0, 0, 8, 8), *exposure))
            noises.append(float(np.std(self._scan(self._patch, 1) - self._sharp)))
        _expect(max(noises) <= 1.25 * min(noises), "a scan's noise depends on the scan before it")

    def masks(self) -> None:
        if not self._declared.masks:
            raise _SkipError("not declared")
        rows, columns = np.indices(self._sharp.shape)
        mask = (rows // 8 + 2 * (columns // 8)) % 3 == 0
        pixels = self._scan(self._patch, self._sharp_scans, mask)
        alike = _correlation(pixels[mask], self._sharp[mask]) > 0.5
        _expect(alike, "the lit pixels are unlike those of a plain scan")
        if not mask.all():
            leak = _correlation(np.nan_to_num(pixels[~mask]), self._sharp[~mask]) > 0.5
            _expect(not leak, "the pixels outside the mask were scanned too")

    def detector_range(self) -> None:
        if self._declared.detector_range is None:
            raise _SkipError("not declared, so saturation will go unnoticed")
        low, high = self._declared.detector_range
        pixels = self._scan(self._patch, 1)
        _expect(low <= pixels.min() and pixels.max() <= high, "values lie outside it")
        clipped = np.mean((self._sharp <= low) | (self._sharp >= high))
        _expect(clipped < 0.1, f"{clipped:.0%} of a long scan is clipped")

    def blanking(self) -> None:
        before = self._sharp
        self._hardware.blank()
        alike = _correlation(self._scan(self._patch, self._sharp_scans), before) > 0.5
        _expect(alike, "the image did not come back")

    def autofocus(self) -> None:
        if not self._hardware.can_focus:
            raise _SkipError("not offered")
        self._hardware.autofocus()
        self._expect_same_level(self._scan(self._patch, self._sharp_scans), "after autofocus")

    def sweep(self) -> None:
        if not self._hardware.can_sweep:
            raise _SkipError("not offered")
        if not self._may_cut:
            raise _SkipError("it moves the knife, so it needs --cut")
        before = self._sharp
        self._hardware.sweep()
        alike = _correlation(self._scan(self._patch, self._sharp_scans), before) > 0.5
        _expect(alike, "another face or field lies under the beam after the sweep")

    def cut(self) -> None:
        if not self._may_cut:
            raise _SkipError("it takes a slice off the specimen, so it needs --cut")
        self._hardware.advance(1)
        _expect(np.ptp(self._scan(self._patch, 1)) > 0, "the frame after the cut is blank")

    @cached_property
    def _sharp(self) -> np.ndarray:
        return self._scan(self._patch, self._sharp_scans)

    def _scan(self, edges: Edges, scans: int, mask: np.ndarray | None = None) -> np.ndarray:
        scan = Scan(*edges, *self._declared.exposure(scans), mask)
        return self._hardware.scan(scan).astype(np.float64)

    def _noise(self, scans: int) -> float:
        return float(np.std(self._scan(self._patch, scans) - self._scan(self._patch, scans)))

    def _expect_same_level(self, pixels: np.ndarray, when: str) -> None:
        level, usual = pixels.mean(), self._sharp.mean()
        alike = abs(level - usual) <= 0.1 * abs(usual) + 0.25 * self._sharp.std()
        _expect(alike, f"the level is {level:.4g} {when}, but {usual:.4g} on a long scan")

    def _edges(self, top: int, a: int, height: int, width: int) -> Edges:
        """The rectangle, moved and grown to the declared alignment."""
        grid = self._declared.alignment
        top, a = top // grid * grid, a // grid * grid
        bottom, b = top - (-height // grid * grid), a - (-width // grid * grid)
        return top, min(bottom, self._declared.height), a, min(b, self._declared.width)


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    scale = one.std() * other.std()
    return float(np.mean((one - one.mean()) * (other - other.mean())) / scale) if scale else 0.0


def _expect(holds: object, fault: str) -> None:
    if not holds:
        raise InstrumentError(fault)
