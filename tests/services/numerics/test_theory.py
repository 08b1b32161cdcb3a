"""Sections 3 and 4 of the paper, each checked by another route than the one that the code takes."""

import math
from itertools import combinations_with_replacement

import numpy as np
import pytest
from scipy import stats

from services.numerics.channels.answers import Binary, Gaussian
from services.numerics.channels.information import QuestionType
from services.numerics.policies.interval.greedy import choose
from services.numerics.posteriors.continuous import ContinuousPosterior
from services.numerics.posteriors.discrete import DiscretePosterior
from services.numerics.posteriors.intervals import log_prior

NOISY = Gaussian(0.1, 0.5, 1.0, 0.8)
TYPES = [
    QuestionType(channel, cost, 0.02)
    for channel, cost in [(Binary(0.3, 0.2), 1), (NOISY, 4), (Binary(0.02, 0.25), 12)]
]
BINARY_TYPES = [TYPES[0], TYPES[2]]


def binary_entropy(p):
    return stats.entropy([p, 1 - p], base=2)


def random_weights(rng, side):
    return np.triu(rng.random((side, side)) ** rng.choice([1, 8, 40]))


def greedy(posterior, types=TYPES):
    return choose(types, lambda k: posterior.nearest(k.best_u))


def measure(channel, inside, rng):
    if isinstance(channel, Binary):
        return float(rng.random() < channel.outcomes()[int(inside), 1])
    return rng.normal(*((channel.mean1, channel.sd1) if inside else (channel.mean0, channel.sd0)))


@pytest.mark.parametrize("seed", range(5))
def test_equation_2_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    weights = random_weights(rng, 6)
    posterior = DiscretePosterior(*log_prior(weights, 0.25))
    joint = {x: 0.75 * weights[x] / weights.sum() for x in zip(*np.triu_indices(6), strict=True)}
    joint[None] = 0.25
    for _ in range(8):
        (a, b), y = np.sort(rng.integers(6, size=2)), rng.normal()
        posterior = posterior.updated(a, b, NOISY, y)
        for x in joint:
            inside = x is not None and a <= x[0] and x[1] <= b
            joint[x] *= stats.norm.pdf(y, *((1.0, 0.8) if inside else (0.1, 0.5)))

    total = sum(joint.values())
    assert posterior.entropy() == pytest.approx(stats.entropy(list(joint.values()), base=2))
    assert posterior.absent == pytest.approx(joint.pop(None) / total)
    assert [posterior.mass[x] for x in joint] == pytest.approx([p / total for p in joint.values()])
    assert posterior.best() == max(joint, key=joint.get)
    covering = [sum(p for x, p in joint.items() if x[0] <= i <= x[1]) / total for i in range(6)]
    assert posterior.coverage() == pytest.approx(covering)


@pytest.mark.parametrize("error", [0, 0.01, 0.2, 0.45, 0.9])
def test_phi_matches_the_binary_symmetric_channel(error):
    k = QuestionType(Binary(error, error), 3, 0.01)
    for u in (0, 0.1, 0.5, 0.77, 1):
        closed = binary_entropy(u * (1 - error) + (1 - u) * error) - binary_entropy(error)
        assert k.information(u) == pytest.approx(closed, abs=1e-12)
        assert k.gain(u) == pytest.approx(closed - 0.03, abs=1e-12)
    assert (k.best_u, k.capacity) == pytest.approx((0.5, 1 - binary_entropy(error)))


def test_u_star_matches_the_z_channel():
    k = QuestionType(Binary(0, 0.5), 0, 0)
    assert (k.best_u, k.capacity) == pytest.approx((0.4, math.log2(1.25)))


@pytest.mark.parametrize(
    "channel", [NOISY, Gaussian(5, 3, 4, 0.01), Gaussian(0, 1, 0, 4), Gaussian(1e9, 1, -1e9, 2)]
)
def test_phi_matches_monte_carlo(channel):
    rng, u = np.random.default_rng(0), 0.3
    laws = stats.norm(channel.mean0, channel.sd0), stats.norm(channel.mean1, channel.sd1)
    z = rng.random(400_000) < u
    y = np.where(z, *(law.rvs(len(z), random_state=rng) for law in laws[::-1]))
    f0, f1 = (law.pdf(y) for law in laws)
    bits = np.log2(np.where(z, f1, f0) / (u * f1 + (1 - u) * f0))

    assert QuestionType(channel, 0, 0).information(u) == pytest.approx(
        bits.mean(), abs=4 * stats.sem(bits)
    )


@pytest.mark.parametrize(("positions", "seeds"), [(1, 1), (2, 5), (32, 40), (1024, 2)])
def test_the_discrete_choice_is_that_of_brute_force(positions, seeds):
    types = TYPES if positions <= 32 else BINARY_TYPES
    for rng in map(np.random.default_rng, range(seeds)):
        absent = rng.choice([0, 0.3, 0.97])
        posterior = DiscretePosterior(*log_prior(random_weights(rng, positions), absent))
        for _ in range(rng.integers(12)):
            a, b = np.sort(rng.integers(positions, size=2))
            posterior = posterior.updated(a, b, NOISY, rng.normal(0.5, 1.5))
        ones = np.triu(np.ones((positions, positions)))
        within = (ones @ posterior.mass @ ones)[np.triu_indices(positions)].clip(0, 1)

        (a, b, u), k, gain = greedy(posterior, types)

        assert gain == pytest.approx(max(each.gain(within).max() for each in types), abs=1e-11)
        assert u == pytest.approx(posterior.mass[a:, : b + 1].sum())
        assert gain == pytest.approx(types[k - 1].gain(u))


def test_a_choice_stays_within_reach():
    posterior, reach = DiscretePosterior.uniform(6), np.array([1, 1, 1, 5, 5, 5])
    assert {span[:2] for span in posterior.nearest(0.5, reach)} <= {(0, 1), (3, 5)}
    assert posterior.within_reach(reach).coverage()[2] == pytest.approx(0)
    assert posterior.nearest(0.5, np.arange(6) - 1) == []


@pytest.mark.parametrize("seed", range(3))
def test_the_continuous_case_hits_u_star(seed):
    """F is recomputed by weighting draws from the prior, with no cells."""
    rng = np.random.default_rng(seed)
    start, end = np.sort(rng.random((2, 300_000)), 0)
    posterior, weights = ContinuousPosterior.uniform(), np.ones(len(start))
    for step in range(40):
        (a, b, u), k, _ = greedy(posterior)
        assert u == pytest.approx(TYPES[k - 1].best_u, abs=1e-10)
        channel = TYPES[k - 1].channel
        y, inside = measure(channel, a <= 0.3 and b >= 0.55, rng), (a <= start) & (end <= b)
        if step < 6:
            assert np.average(inside, weights=weights) == pytest.approx(u, abs=0.01)
            weights *= np.exp(channel.log_likelihoods(y))[inside.astype(int)]
        posterior = posterior.updated(a, b, channel, y)


def expected_value(posterior, questions, options):
    """Equation 4 over every sequence of binary answers, taking the best of `options` each time."""
    if not questions:
        return posterior.entropy()
    values = []
    for a, b, u, k in options(posterior):
        chances = np.array([1 - u, u]) @ k.channel.outcomes()
        after = [posterior.updated(a, b, k.channel, y) for y in (0, 1)]
        later = [expected_value(each, questions - 1, options) for each in after]
        values.append(k.cost_weight * k.cost + chances @ later)
    return min(values)


def greedy_option(posterior):
    span, k, _ = greedy(posterior, BINARY_TYPES)
    return [(*span, BINARY_TYPES[k - 1])]


def test_theorem_4_2_entropy_plus_cost_falls_by_g_star_a_question():
    weights = random_weights(np.random.default_rng(0), 3)
    prior = ContinuousPosterior(*log_prior(weights, 0), np.linspace(0, 1, 4))
    best_gain = max(each.best_gain for each in BINARY_TYPES)

    assert ContinuousPosterior.uniform().entropy() == pytest.approx(-1)
    assert expected_value(prior, 7, greedy_option) == pytest.approx(prior.entropy() - 7 * best_gain)


def test_theorem_4_2_holds_on_average_with_a_gaussian_channel():
    k, rng, ends = QuestionType(NOISY, 4, 0.02), np.random.default_rng(0), []
    for _ in range(250):
        posterior, (start, end) = ContinuousPosterior.uniform(), np.sort(rng.random(2))
        for _ in range(10):
            a, b, _ = greedy(posterior, [k]).span
            y = measure(NOISY, a <= start and end <= b, rng)
            posterior = posterior.updated(a, b, NOISY, y)
        ends.append(posterior.entropy() + 10 * 0.02 * 4)
    assert np.mean(ends) == pytest.approx(-1 - 10 * k.best_gain, abs=3.5 * stats.sem(ends))


@pytest.mark.parametrize("seed", range(2))
def test_exhaustive_search_on_a_grid_never_beats_the_bound(seed):
    prior = DiscretePosterior(*log_prior(random_weights(np.random.default_rng(seed), 3), 0.2))

    def every_question(posterior):
        intervals = combinations_with_replacement(range(3), 2)
        return [(a, b, posterior.within[a, b], k) for a, b in intervals for k in BINARY_TYPES]

    bound = prior.entropy() - 3 * max(each.best_gain for each in BINARY_TYPES)
    assert bound < expected_value(prior, 3, every_question)
    assert (
        expected_value(prior, 3, every_question) <= expected_value(prior, 3, greedy_option) + 1e-9
    )


def test_ten_thousand_updates_lose_no_hypothesis():
    posterior, sharp = DiscretePosterior.uniform(32, 0.5), Gaussian(0, 1, 3, 1)
    for y in [3.0] * 5000:
        posterior = posterior.updated(4, 4, sharp, y)
    assert (posterior.mass[4, 4], posterior.entropy()) == (1, 0)
    for y in [0.0] * 5000:
        posterior = posterior.updated(4, 4, sharp, y)

    assert posterior.mass == pytest.approx(DiscretePosterior.uniform(32, 0.5).mass)
