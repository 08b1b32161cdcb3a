"""Pixel sampling against dense algebra, and the clean view's numerics."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, ndimage

from dwellwise.wire.instruments import Noise
from services.core.geometry import Rect
from services.numerics.design import pixels_posterior
from services.numerics.design.inference import Effort
from services.numerics.design.model import Model, Precision
from services.numerics.design.pixels import Pixels, segment_gains
from services.numerics.design.pixels_clean import fit_scales, mosaic, reconstruct
from services.numerics.design.pixels_noise import fit_noise
from services.numerics.design.pixels_posterior import TERMS, Field, determined
from services.numerics.design.potentials import Gaussian
from services.numerics.noise import noisy_mean

SHAPE = (9, 11)


def dense(apply, shape=SHAPE):
    basis = np.eye(np.prod(shape), dtype=np.float32).reshape(-1, *shape)
    return np.array([apply(each).ravel() for each in basis], np.float64).T


def texture(shape, seed=0):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), 3)
    return (130 + 30 * field / (field.std() or 1)).astype(np.float32)


def scanned(truth, scans, **noise):
    scans = np.broadcast_to(scans, truth.shape)
    image = noisy_mean(truth, np.maximum(scans, 1), Noise(**noise), np.random.default_rng(1))
    return image * (scans > 0), scans


def clean(image, scans):
    return reconstruct(image, scans, fit_scales(image, scans), Rect.whole(image.shape))


def rms(values):
    return np.sqrt(np.mean(values**2))


def random_pixels(rho):
    rng = np.random.default_rng(0)
    lit = rng.random(SHAPE) < 0.7
    precision = (lit * rng.uniform(0.05, 2, SHAPE)).astype(np.float32)
    values = rng.standard_normal(SHAPE, np.float32)
    return Pixels(values, precision, rho, lit & np.roll(lit, 1, axis=1)), precision


@pytest.mark.parametrize("term", TERMS, ids=str)
@pytest.mark.parametrize("shape", [(1, 1), (1, 6), (6, 1), (2, 2), (3, 2), (5, 7)], ids=str)
def test_a_difference_has_its_taps_its_adjoint_and_its_diagonal(term, shape):
    taps = {0: -1, 1: 1} if term.order == 1 else {-1: 1, 0: -2, 1: 1}
    expected = np.zeros((*shape, *shape))
    for row, column in np.ndindex(shape):
        places = {(row + n * term.rows, column + n * term.columns): w for n, w in taps.items()}
        if all(0 <= r < shape[0] and 0 <= c < shape[1] for r, c in places):
            for place, tap in places.items():
                expected[row, column][place] = tap
    matrix = dense(term.apply, shape)
    np.testing.assert_array_equal(matrix, expected.reshape(matrix.shape))
    np.testing.assert_array_equal(dense(lambda each: term.adjoint(each[None]), shape), matrix.T)
    weight = np.random.default_rng(0).random(shape)
    np.testing.assert_allclose(term.diagonal(weight).ravel(), weight.ravel() @ matrix**2)


@pytest.mark.parametrize("rho", [0, 0.6])
def test_the_measurement_inverts_the_noise_covariance(rho):
    pixels, precision = random_pixels(rho)
    run, _ = ndimage.label(precision > 0, [[0, 0, 0], [1, 1, 1], [0, 0, 0]])
    lit = np.flatnonzero(precision)
    run, sd = run.ravel()[lit], precision.ravel()[lit] ** -0.5
    correlation = np.equal.outer(run, run) * float(rho) ** np.abs(np.subtract.outer(lit, lit))
    expected = np.zeros((precision.size,) * 2)
    expected[np.ix_(lit, lit)] = linalg.inv(correlation * np.outer(sd, sd))
    np.testing.assert_allclose(dense(pixels.normal), expected, atol=1e-4)
    values, rng = pixels.values.ravel(), np.random.default_rng(0)
    assert pixels.misfit(np.zeros(SHAPE, "f4")) == pytest.approx(values @ expected @ values, 1e-4)
    drawn = np.array([pixels.perturbation(rng).ravel() for _ in range(4000)])
    assert np.abs(np.cov(drawn.T) - expected).max() < 0.1 * expected.max()


@pytest.mark.parametrize("weight", [0.01, 100])
def test_the_preconditioner_is_positive_and_helps(weight):
    pixels, _ = random_pixels(0.5)
    weights = [weight * each for each in TERMS.values()]
    model = Model(pixels, list(map(Gaussian, TERMS, weights, strict=True)))
    matrix = dense(Precision(model, weights).apply)
    inverse = dense(pixels.preconditioner(model.potentials, weights))
    np.testing.assert_allclose(inverse, inverse.T, atol=1e-5 * inverse.max())
    eigenvalues = linalg.eigvals(inverse @ matrix).real
    assert 0 < eigenvalues.max() / eigenvalues.min() < np.linalg.cond(matrix) / 3
    np.testing.assert_allclose(
        pixels.diagonal(model.potentials, weights).ravel(), np.diag(matrix), rtol=1e-5
    )


@pytest.mark.parametrize(("ratio", "rho"), [(0.05, 0), (0.3, 0.6), (30, 0)])
def test_the_determined_share_is_that_of_the_dense_posterior(ratio, rho):
    shape = (25, 25)
    ones = np.ones(shape, np.float32)
    weights = [each / ratio for each in TERMS.values()]
    model = Model(
        Pixels(ones, ones, rho, ones > 0), list(map(Gaussian, TERMS, weights, strict=True))
    )
    matrix = dense(Precision(model, weights).apply, shape)
    shares = np.diag(linalg.solve(matrix, dense(model.measurement.normal, shape))).reshape(shape)
    assert determined(np.array([ratio]), rho)[0] == pytest.approx(shares[12, 12], rel=0.08)


def test_mean_variances_and_gains_agree_with_the_dense_posterior():
    shape = (32, 32)
    lattice = np.zeros(shape, int)
    lattice[::2, ::2] = 60
    image, scans = scanned(texture(shape), lattice)
    field = Field(image, scans, fit_noise(image, scans))
    field.solve(25)
    field.rescale()
    field.solve(25)
    model, weights = field._model()
    covariance = linalg.inv(dense(Precision(model, weights).apply, shape))
    mean = (covariance @ model.measurement.projected.ravel()).reshape(shape)
    np.testing.assert_allclose(field.mean, mean * field._unit + field._offset, atol=0.05)
    covariance *= field._unit**2
    variance = field.variance(Effort(40, 25), np.random.default_rng(0))
    inside = (variance / np.diag(covariance).reshape(shape))[
        8:-8, 8:-8
    ]  # a border's far larger variances are pooled with its neighbours'
    assert inside.mean() == pytest.approx(1, abs=0.05)
    assert inside.std() < 0.12

    # Dotted segments, of every fourth pixel on sixteen.
    pixel = np.arange(scans.size).reshape(shape)[9:-8:2, 8:24:4] + 1
    segment, noise = np.indices(pixel.shape)[0], 25.0
    exact = [np.linalg.slogdet(np.eye(4) + covariance[np.ix_(s, s)] / noise)[1] / 2 for s in pixel]
    summed = segment_gains(np.diag(covariance)[pixel], noise, segment)
    assert (summed >= exact).all()
    np.testing.assert_allclose(summed, exact, rtol=0.02)
    sampled = segment_gains(variance.ravel()[pixel], noise, segment)
    np.testing.assert_allclose(sampled, exact, rtol=0.08)


@pytest.mark.parametrize("rho", [0, 0.5])
def test_the_noise_is_found_beside_areas_of_high_dose(rho):
    truth, scans = texture((200, 260)), np.full((200, 260), 8)
    scans[40:110, 50:150] = 600
    noise = fit_noise(*scanned(truth, scans, line_correlation=rho))
    assert noise.line_correlation == pytest.approx(rho, abs=0.06)
    grey = np.array([100, 130, 160])
    np.testing.assert_allclose(np.sqrt(noise.variance(grey)), 0.5 * grey + 52, rtol=0.08)


def test_shot_noise_may_rise_steeply_with_brightness_but_edges_are_no_noise():
    rng, ones = np.random.default_rng(0), np.ones((200, 260), int)
    bright = texture(ones.shape) > 150
    counts = rng.poisson(np.where(np.indices(ones.shape)[1] > 180, 160, 20))
    np.testing.assert_allclose(fit_noise(counts, ones).variance([20, 160]), [20, 160], rtol=0.1)
    noise = fit_noise(200 * bright + rng.standard_normal(ones.shape), ones)
    np.testing.assert_allclose(noise.variance([0, 200]), 1, rtol=0.1)
    assert noise.variances.max() < 15  # the edges' own is in the thousands


@pytest.mark.parametrize("rho", [0, 0.5])
def test_it_follows_the_dose_and_knows_its_error(rho):
    truth, scans = texture((128, 192)), np.full((128, 192), 8)
    scans[:, 128:] = 600
    image, _ = scanned(truth, scans, line_correlation=rho)
    mean, sd = clean(image, scans)
    blurred = (ndimage.gaussian_filter(image, each) for each in np.arange(1, 4, 0.25))
    assert rms(mean - truth) < min(rms(each - truth) for each in blurred)
    for part in (np.s_[:, :128], np.s_[:, 128:]):
        assert 0.6 < rms((mean - truth)[part]) / rms(sd[part]) < 1.3


def test_patches_leave_no_seam(monkeypatch):
    image, scans = scanned(texture((160, 320)), 8)
    whole, sd = clean(image, scans)
    monkeypatch.setattr(pixels_posterior, "PATCH_SIDE", 160)
    patched, patched_sd = clean(image, scans)
    assert not np.array_equal(patched, whole)
    assert rms(patched - whole) < 0.15 * rms(sd)
    bend = np.diff(patched, 2, axis=1)
    assert rms(bend[:, 158:160]) < 1.5 * rms(bend)
    assert patched_sd[:, 159].mean() == pytest.approx(patched_sd[:, 160].mean(), rel=0.1)


@pytest.mark.parametrize(("gain", "offset"), [(257, 0), (1e-12, 0), (1e12, -1e14), (0.1, 30000)])
def test_detector_units_change_nothing(gain, offset):
    image, scans = scanned(texture((64, 80)), 8)
    mean, sd = clean(image, scans)
    other, other_sd = clean((image * np.float64(gain) + offset).astype("f4"), scans)
    assert rms((other.astype("f8") - offset) / gain - mean) < 0.05 * rms(sd)
    assert rms(other_sd / gain / sd - 1) < 0.02


def test_nothing_is_claimed_far_from_any_scanned_pixel():
    scans = np.zeros((60, 900), int)
    scans[:, :40] = 8
    image, _ = scanned(texture(scans.shape), scans)
    sample = mosaic(lambda each: (image[each.area], scans[each.area]), Rect.whole(scans.shape))
    assert fit_scales(*sample) is None
    for layer in reconstruct(image, scans, None, Rect.whole(scans.shape)):
        assert np.isfinite(layer[:, :64]).all()
        assert np.isnan(layer[:, 64:]).all()


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    shape=st.tuples(st.sampled_from([1, 2, 5, 24]), st.sampled_from([1, 3, 24])),
    kind=st.sampled_from(["constant", "step", "hot", "counts", "ramp"]),
    share=st.sampled_from([0.1, 1]),
    level=st.sampled_from([0, 1e-9, 200, 1e15]),
)
def test_any_image_gives_finite_layers(shape, kind, share, level):
    rng = np.random.default_rng(0)
    place = np.arange(np.prod(shape)).reshape(shape)
    image = {
        "constant": np.full(shape, level),
        "step": (place > place.mean()) * level,
        "hot": np.where(place, rng.standard_normal(shape), level),
        "counts": rng.poisson(0.05, shape),
        "ramp": place * level / place.size,
    }[kind].astype(np.float32)
    scans = ((rng.random(shape) < share) | (place == 0)) * rng.choice([1, 50_000], shape)
    mean, sd = clean(image * (scans > 0), scans)
    assert np.isfinite(mean).all()
    assert (np.isfinite(sd) & (sd >= 0)).all()
