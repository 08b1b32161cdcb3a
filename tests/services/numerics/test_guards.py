"""The guards and the registration, on seeded random scans of the synthetic tissue."""

import numpy as np
import pytest
from scipy import ndimage

from dwellwise.wire.instruments import Noise
from services.core.canvas import Canvas
from services.core.geometry import Rect
from services.numerics import guards
from services.numerics.noise import noisy_mean
from services.numerics.registration import find_shift, locate
from services.simulators.tissue import SyntheticTissue

FRAME = Rect(0, 384, 0, 512)
TRUTH = SyntheticTissue(1).window(0, FRAME).astype(np.float32)


def random_rect(rng, smallest, margin=0):
    height, width = rng.integers(smallest, 300, 2).tolist()
    top = int(rng.integers(margin, FRAME.bottom - height - margin))
    a = int(rng.integers(margin, FRAME.b - width - margin))
    return Rect(top, top + height, a, a + width)


def random_mask(rng, shape):
    blobs = ndimage.gaussian_filter(rng.standard_normal(shape), 8)
    return blobs >= np.quantile(blobs, rng.choice([0, 0.5]))


def test_good_frames_raise_no_alarm_whatever_their_size_dose_units_and_unlit_pixels():
    rng = np.random.default_rng(0)
    for _ in range(300):
        rect, noise = random_rect(rng, 1), Noise(line_correlation=rng.choice([0, 0.5]))
        gain, offset = 10 ** rng.uniform(-3, 3), rng.uniform(-1000, 1000)
        lit = random_mask(rng, rect.shape)
        survey, rescan = (
            gain * (noisy_mean(TRUTH[rect.area], int(scans), noise, rng).clip(0, 255) + offset)
            for scans in rng.choice([1, 6, 60, 600], 2)
        )
        rescan[~lit] = rng.choice([0, np.nan, np.inf])

        assert guards.plain_flaw(rescan, lit, (gain * offset, gain * (255 + offset))) is None
        assert not guards.is_softer(rescan, survey, lit)
        print_of_rescan = guards.fingerprint(rescan, lit)
        assert print_of_rescan is None or print_of_rescan != guards.fingerprint(survey, lit)


def test_a_blank_frame_with_the_detectors_own_noise_shows_no_detail():
    rng = np.random.default_rng(0)
    survey, dark = noisy_mean(TRUTH, 6, Noise(), rng), rng.normal(12, 2, FRAME.shape)

    assert guards.is_softer(dark, survey, np.ones(FRAME.shape, bool))


def test_a_frame_that_ends_in_the_last_ones_pixels_has_its_fingerprint():
    rng, lit = np.random.default_rng(0), np.ones(FRAME.shape, bool)
    last, torn = (noisy_mean(TRUTH, 6, Noise(), rng) for _ in range(2))
    torn[300:] = last[300:]

    assert guards.fingerprint(torn, lit) == guards.fingerprint(last, lit) is not None


@pytest.mark.parametrize(("reach", "drift"), [(5, 5), (5, 0), (20, 20)])
def test_a_rescan_is_found_where_it_landed(reach, drift):
    rng, canvas, errors = np.random.default_rng(reach + drift), Canvas(FRAME), []
    canvas.add(FRAME, noisy_mean(TRUTH, 6, Noise(), rng), 6, None)
    sharp = Rect(100, 250, 150, 350)  # a patch with more dose must not attract the match
    canvas.add(sharp, noisy_mean(TRUTH[sharp.area], 500, Noise(), rng), 500, None)
    for _ in range(40):
        aim, shift = random_rect(rng, 80, drift), rng.integers(-drift, drift + 1, 2).tolist()
        lit = random_mask(rng, aim.shape)
        pixels = noisy_mean(TRUTH[aim.moved(*shift).area], 300, Noise(), rng)
        found = find_shift(canvas, aim, np.where(lit, pixels, np.nan), lit, reach)
        errors.append(np.abs(np.subtract(found, shift)).max())

    assert max(errors) <= min(drift, 1)
    assert np.mean(errors) <= 0.1


def test_a_faint_rescan_is_placed_on_a_noisy_and_smeared_survey():
    rng, canvas, found = np.random.default_rng(0), Canvas(FRAME), []
    smeared = ndimage.gaussian_filter1d(TRUTH.astype(float), 0.9)
    canvas.add(FRAME, noisy_mean(smeared, 8, Noise(), rng), 8, None)
    for _ in range(30):
        aim, shift = Rect(20, 300, 20, 300), tuple(rng.integers(-1, 2, 2).tolist())
        pixels = noisy_mean(TRUTH[aim.moved(*shift).area], 50, Noise(), rng)
        found.append(locate(canvas, aim, pixels, random_mask(rng, aim.shape), 3) == shift)

    assert np.mean(found) >= 0.9


def test_featureless_or_unseen_areas_stay_where_they_were_aimed():
    rng, canvas, aim = np.random.default_rng(0), Canvas(FRAME), Rect(0, 100, 0, 100)
    assert find_shift(canvas, aim, TRUTH[aim.area], None, 5) == (0, 0)
    canvas.add(FRAME, rng.normal(100, 50, FRAME.shape), 6, None)
    for _ in range(20):
        assert find_shift(canvas, aim, rng.normal(100, 5, aim.shape), None, 5) == (0, 0)


def test_a_rescan_that_has_not_moved_is_never_moved_or_doubted():
    rng = np.random.default_rng(0)
    for _ in range(150):
        canvas, noise = Canvas(FRAME), Noise(line_correlation=rng.choice([0, 0.5, 0.9]))
        truth = TRUTH if rng.random() < 0.8 else np.full(FRAME.shape, 150)
        canvas.add(FRAME, noisy_mean(truth, 1, noise, rng).clip(0, 255), 1, None)
        aim = random_rect(rng, 1)
        lit, scans = random_mask(rng, aim.shape), int(rng.choice([1, 6, 600]))
        pixels = noisy_mean(truth[aim.area], scans, noise, rng) + rng.uniform(-30, 30)

        assert locate(canvas, aim, np.where(lit, pixels, np.nan), lit, 0) == (0, 0)
