"""The engine against dense algebra, on small images."""

import numpy as np
import pytest
from scipy.optimize import minimize

from services.numerics.design.bound import bound, decoupled
from services.numerics.design.estimation import most_probable
from services.numerics.design.fourier import Lines, to_image, to_kspace
from services.numerics.design.inference import (
    Effort,
    draw,
    infer,
    inner_loop,
    spreads_of,
    variances,
)
from services.numerics.design.model import Model, Precision
from services.numerics.design.operators import (
    Differences,
    ImaginarySteps,
    Operator,
    reals,
    shaped,
    squares,
)
from services.numerics.design.potentials import Gaussian, Laplace
from services.numerics.design.scales import Prior, Scales, central_band, local_tau, noise_level
from services.numerics.design.sequence import mask_of
from services.numerics.design.wavelets import Wavelets
from services.simulators.scanner import phantom

SHAPE = (13, 10)
NOISE = 0.05
CONVERGED = Effort(samples=1, steps=200, inner=3)


class Identity(Operator):
    def apply(self, image):
        return image[None].copy()

    def adjoint(self, coefficients):
        return coefficients[0].copy()


def noise(shape, dtype=complex, seed=0):
    like = np.zeros(shape, dtype)
    return shaped(np.random.default_rng(seed).normal(size=reals(like).size), like)


def dense(apply, shape=SHAPE, dtype=complex):
    """The matrix on real numbers."""
    like = np.zeros(shape, dtype)
    return np.stack([reals(apply(shaped(each, like))) for each in np.eye(reals(like).size)], 1)


def small_model(*potentials, shape=SHAPE):
    centre = shape[0] // 2
    mask = mask_of([centre - 1, centre, centre + 1, centre + 3, 1], shape[0])
    kspace = to_kspace(phantom(*shape)) + NOISE * noise(shape)
    across = ImaginarySteps(np.angle(phantom(*shape)))
    sparse = [Laplace(Differences(), 4.0), Laplace(across, 8.0), Laplace(Wavelets(2), 1.0)]
    return Model(Lines(kspace, mask, NOISE), potentials or sparse), kspace, mask


def exact_spreads(model, covariance):
    """diag(B A⁻¹ Bᵀ), summed over each group's members and parts."""
    found = []
    for potential in model.potentials:
        matrix = dense(potential.operator.apply)
        diagonal = ((matrix @ covariance) * matrix).sum(axis=1)
        members = len(potential.operator.apply(noise(SHAPE)))
        found.append(diagonal.reshape(members, *SHAPE, -1).sum(axis=(0, 3)))
    return found


def fitted(model):
    start, spreads = model.measurement.zero_filled, [0.01] * len(model.potentials)
    return infer(model, start, spreads, np.random.default_rng(0), Effort(8, 20), loops=3)


@pytest.mark.parametrize("shape", [(8, 8), (13, 10), (9, 17)])
@pytest.mark.parametrize("dtype", [float, complex])
def test_every_adjoint_is_the_transpose(shape, dtype):
    operators = [Differences(), Wavelets()]
    operators += [ImaginarySteps(noise(shape, float))] if dtype is complex else []
    for operator in operators:
        like = operator.apply(noise(shape, dtype))
        forward = dense(operator.apply, shape, dtype)
        assert np.allclose(dense(operator.adjoint, like.shape, like.dtype), forward.T)


def test_the_operators_are_what_they_are_called():
    image = noise(SHAPE)
    steps = [np.roll(image, -1, axis) - image for axis in (0, 1)]
    assert np.allclose(Differences().apply(image), steps)
    haar = dense(Wavelets(2).apply, dtype=float)
    assert np.allclose(np.linalg.svd(haar)[1], [1] * (130 - 4 * 3) + [0] * (4 * 3))
    assert np.allclose(Wavelets(2).apply(np.ones((12, 8))), 0)
    phase = noise(SHAPE, float)
    assert np.allclose(ImaginarySteps(phase).apply(image.real * np.exp(1j * phase)), 0)
    assert np.allclose(to_image(to_kspace(image)), image)
    assert to_kspace(np.ones(SHAPE))[6, 5] == pytest.approx(np.sqrt(130))


def test_lines_are_rows_of_the_centred_transform():
    model, kspace, mask = small_model()
    lines, image = model.measurement, noise(SHAPE)
    x, y = dense(lambda u: to_kspace(u)[mask]) / NOISE, reals(kspace[mask]) / NOISE
    assert np.allclose(dense(lines.normal), x.T @ x)
    assert np.allclose(reals(lines.projected), x.T @ y)
    assert lines.misfit(image) == pytest.approx(np.sum((y - x @ reals(image)) ** 2))


@pytest.mark.parametrize("shape", [(8, 8), (13, 10), (10, 9)])
def test_the_preconditioner_is_exact_for_even_weights_and_one_phase(shape):
    across = ImaginarySteps(np.full(shape, 0.7))
    model, *_ = small_model(Laplace(Differences(), 1.0), Laplace(across, 1.0), shape=shape)
    invert, image = model.measurement.preconditioner(model.potentials, [3.0, 50.0]), noise(shape)
    assert np.allclose(invert(Precision(model, [3.0, 50.0]).apply(image)), image, atol=1e-4)


def test_a_gaussian_prior_gives_the_closed_form():
    model, kspace, mask = small_model(Gaussian(Identity(), 30.0))
    precision = 30 + mask[:, None] / NOISE**2  # of each Fourier coefficient, which are independent
    mean = to_image(kspace * mask[:, None] / NOISE**2 / precision)
    start = np.zeros(SHAPE, complex)
    posterior = infer(model, start, [1.0], np.random.default_rng(0), Effort(200, 3))
    assert np.allclose(posterior.mean, mean)
    assert np.allclose(most_probable(model, start, [30.0], 60), mean, atol=1e-6)
    assert posterior.variance().mean() == pytest.approx(np.mean(2 / precision), rel=0.01)
    gains = SHAPE[1] * np.log1p(1 / precision[:, 0] / NOISE**2)
    assert np.allclose(model.measurement.gains(posterior.samples)[~mask], gains[~mask], rtol=0.02)
    # The bound is tight: it is −log P(y), with the prior's and the noise's constants left out.
    fit = np.sum(abs(kspace[mask]) ** 2) / (NOISE**2 + 1 / 30)
    exact = SHAPE[1] * np.log(precision).sum() + fit / 2
    assert bound(model, mean, posterior.precisions) == pytest.approx(exact, rel=0.05)


def test_map_finds_the_minimum_that_a_dense_optimiser_finds():
    model, *_ = small_model()

    def energy(vector):
        image = shaped(vector, model.measurement.projected)
        total = model.measurement.misfit(image) / 2
        slope = model.measurement.normal(image) - model.measurement.projected
        for potential in model.potentials:
            length = np.sqrt(squares(s := potential.operator.apply(image)) + 1e-10)
            total += potential.tau * length.sum()
            slope += potential.tau * potential.operator.adjoint(s / length)
        return total, reals(slope)

    start = model.measurement.zero_filled
    best = minimize(energy, reals(start), jac=True, method="L-BFGS-B", options={"maxiter": 1500})
    found = most_probable(model, start, [80.0, 160.0, 20.0], 300)
    assert energy(reals(found))[0] == pytest.approx(best.fun, rel=1e-3)


def test_sampled_variances_match_the_inverse():
    model, *_ = small_model()
    posterior = fitted(model)
    covariance = np.linalg.inv(dense(Precision(model, posterior.precisions).apply))
    samples = draw(model, posterior.precisions, Effort(400, 15), np.random.default_rng(1))
    for potential, exact in zip(model.potentials, exact_spreads(model, covariance), strict=True):
        sampled = variances(potential.operator, samples)
        assert sampled.sum() == pytest.approx(exact.sum(), rel=0.015)
        assert np.allclose(sampled, exact, rtol=0.25, atol=1e-12)  # five standard errors


def test_gains_are_within_two_percent_of_the_log_determinant():
    shape = (16, 16)
    kspace, mask = to_kspace(phantom(*shape)), mask_of([7, 8, 9, 11], 16)
    scales = Scales(kspace, mask, Prior())
    model = scales.model(local_tau(scales.lines.zero_filled))
    precisions = fitted(model).precisions
    covariance = np.linalg.inv(dense(Precision(model, precisions).apply, shape))
    samples = draw(model, precisions, Effort(200, 30), np.random.default_rng(1))
    rows = dense(to_kspace, shape).reshape(16, 32, -1) / scales.lines.noise
    exact = np.array([np.linalg.slogdet(np.eye(32) + x @ covariance @ x.T)[1] / 2 for x in rows])
    assert np.allclose(scales.lines.gains(samples)[~mask], exact[~mask], rtol=0.02)


def test_the_bound_never_rises_with_exact_variances():
    model, *_ = small_model()
    mean, spreads, bounds = model.measurement.zero_filled, [1.0] * 3, []
    for _ in range(7):
        mean, precisions = inner_loop(model, mean, spreads, CONVERGED)
        matrix = dense(Precision(model, precisions).apply)
        spreads = exact_spreads(model, np.linalg.inv(matrix))
        bounds.append((np.linalg.slogdet(matrix)[1] + decoupled(model, mean, precisions)) / 2)
    drops = -np.diff(bounds)
    assert (drops > 0).all()
    assert drops[-1] < 0.01 * drops[0]
    assert bound(model, mean, precisions) == pytest.approx(bounds[-1], rel=0.02)


def test_the_cores_change_no_sample(monkeypatch):
    model, *_ = small_model()
    together = fitted(model)
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    assert np.array_equal(spreads_of(model, together), spreads_of(model, fitted(model)))


@pytest.mark.parametrize("sigma", [0.02, 0.1])
def test_the_noise_is_found_from_the_centre_lines(sigma):
    y, x = np.mgrid[-1:1:256j, -1:1:256j]
    kspace = to_kspace(np.exp(-((3 * np.hypot(x, y)) ** 8))) + sigma * noise((256, 256))
    band = central_band(kspace, mask_of(range(123, 140), 256))
    assert np.flatnonzero(band.any(axis=1)).tolist() == list(range(123, 134))
    assert noise_level(band) == pytest.approx(sigma, rel=0.2)
