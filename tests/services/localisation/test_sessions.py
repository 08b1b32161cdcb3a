"""Localisation sessions, through the server."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dwellwise import Client, DwellwiseError
from dwellwise.localisation import Localisation, gains
from dwellwise.wire.localisations import LocalisationRequest
from harness.servers import KEY, external
from services.localisation.search import Search


def gaussian(separation=2.0, cost=1):
    channel = {"kind": "gaussian", "mean0": 0, "sd0": 1, "mean1": separation, "sd1": 1}
    return {"cost": cost, "channel": channel}


def binary(error, cost=1):
    channel = {"kind": "binary", "false_positive": error, "false_negative": error}
    return {"cost": cost, "channel": channel}


def sampled(samples0, samples1):
    return {"cost": 1, "channel": {"kind": "samples", "samples0": samples0, "samples1": samples1}}


def truthful(start, end):
    return lambda question: question.a <= start and end <= question.b


def start(client, **settings):
    return Localisation.create(client, **{"positions": 32, "types": [gaussian()]} | settings)


def test_it_finds_an_interval_with_a_channel_fitted_from_samples(client):
    rng = np.random.default_rng(0)
    types = [sampled(rng.normal(10, 2, 500).tolist(), rng.normal(14, 2, 500).tolist())]
    localisation = start(client, types=types, stop={"entropy": 0.01}, prior={"absent": 0.3})

    info = localisation.answer_all(lambda q: rng.normal(10 + 4 * truthful(9, 20)(q), 2))

    assert (info.state, info.estimate.best) == ("finished", (9, 20))
    assert "entropy" in info.reason
    assert info.estimate.credible.boxes == [(9, 9, 20, 20)]
    assert localisation.posterior().mass == pytest.approx(np.array(info.estimate.mass))
    assert [q.id for q in localisation.history() if q.y] == list(range(1, info.answered + 1))
    listed = next(each for each in client.sessions() if each.id == info.id)
    assert listed.kind == "scalar"
    assert listed.settings["types"][0]["channel"]["mean1"] == pytest.approx(14, abs=0.3)


@pytest.mark.parametrize("positions", [None, 32])
def test_it_finds_that_there_is_no_target(client, positions):
    settings = {"prior": {"absent": 0.1}, "stop": {"questions": 25}}
    info = start(client, positions=positions, **settings).answer_all(lambda _: 0)
    assert info.estimate.absent > 0.99
    assert info.estimate.credible.absent


def test_the_continuous_case_narrows_both_ends_until_floats_run_out(client):
    info = start(client, positions=None, types=[binary(0)]).answer_all(truthful(1 / 3, 0.71))
    assert "floating-point" in info.reason
    assert info.estimate.best == pytest.approx((1 / 3, 0.71), abs=1e-8)
    assert info.estimate.entropy == pytest.approx(-1 - info.answered, abs=1e-3)


@pytest.mark.parametrize("positions", [None, 12])
def test_credible_sets_cover_at_their_stated_rate(positions):
    request = LocalisationRequest(positions=positions, types=[gaussian(1.5)], credibility=0.8)
    search, rng, stated, covered = Search(request), np.random.default_rng(0), [], []
    for _ in range(500):
        ends = np.transpose(np.triu_indices(12))[rng.integers(78)] if positions else rng.random(2)
        posterior, (first, last) = search.prior(), sorted(ends)
        for _ in range(4):
            a, b, _ = search.next(posterior, 0, 0).span
            y = rng.normal(1.5 * (a <= first and last <= b))
            posterior = posterior.updated(a, b, search.types[0].channel, y)
        credible = search.estimate(posterior, 0).credible
        stated.append(credible.probability)
        covered.append(credible.holds(first, last))

    assert min(stated) >= 0.8
    assert np.mean(stated) < 0.92
    assert np.mean(covered) == pytest.approx(np.mean(stated), abs=0.05)


def test_a_cost_limit_is_spent_and_never_exceeded(client):
    localisation = start(client, types=[binary(0.3, 1), binary(0.05, 4)], stop={"cost": 10})
    info = localisation.answer_all(truthful(3, 4))
    assert [q.k for q in localisation.history()] == [2, 2, 1, 1]
    assert (info.state, info.cost) == ("finished", 10)


def test_gains_show_how_lambda_changes_the_best_type(client):
    types = [binary(0.11, 1), binary(0, 10)]
    free, priced = (gains(client, types=types, cost_weight=weight) for weight in (0, 0.1))

    assert (free.best_k, free.best_gain) == (2, pytest.approx(1))
    assert (priced.best_k, priced.best_gain) == (1, pytest.approx(0.4, abs=1e-3))
    assert priced.types[1].gain[::50] == pytest.approx([-1, 0, -1])
    assert start(client, types=types, cost_weight=0.1).info().question.k == 1


def test_binary_samples_give_a_channel_that_allows_for_unseen_errors(client):
    [fit] = gains(client, types=[sampled([0] * 4, [1] * 4)]).types
    assert fit.capacity == pytest.approx(gains(client, types=[binary(0.1)]).best_gain)


def test_a_large_posterior_is_fetched_and_only_its_latest_rounds_are_kept(client):
    localisation = start(client, positions=1024, stop={"questions": 6})
    info = localisation.answer_all(lambda _: 2)

    assert info.estimate.mass is None
    assert localisation.posterior().mass.sum() == pytest.approx(1)
    kept = client.connection.get(f"/sessions/{info.id}/posteriors")
    assert [each["round"] for each in kept] == [0, 3, 4, 5, 6]


def test_an_answer_counts_once(client):
    localisation = start(client, stop={"questions": 2})
    first = localisation.info().question
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: localisation.answer(first, 1.5), range(6)))
    assert {(each.answered, each.question.id) for each in replies} == {(1, 2)}

    localisation.answer(replies[0].question, 0)
    assert localisation.answer(first, 1.5).state == "finished"
    with pytest.raises(DwellwiseError, match=r"already answered with other values"):
        localisation.answer(first, 1.6)
    with pytest.raises(DwellwiseError, match="no question 3"):
        localisation.answer(first.model_copy(update={"id": 3}), 0)


def test_it_pauses_resumes_cancels_and_deletes_as_any_session(client):
    localisation = start(client)
    question = localisation.info().question
    localisation.session.pause()
    paused = localisation.answer(question, 1)
    assert (paused.state, paused.answered, paused.question) == ("paused", 1, None)

    localisation.session.resume()
    question = localisation.info().question
    localisation.session.cancel()
    assert localisation.answer(question, 1).state == "cancelled"
    assert [q.y for q in localisation.history()] == [1, 1]
    assert [e.kind for e in localisation.session.events()] == ["paused", "running", "cancelled"]

    localisation.session.delete()
    with pytest.raises(DwellwiseError, match="there is no session"):
        localisation.info()


def test_an_answer_survives_a_kill(server_process):
    with Client(server_process.url, KEY) as client:
        localisation = start(client, positions=None)
        before = localisation.answer(localisation.info().question, 1.7)
        server_process.kill()
        server_process.start()
        after = localisation.info()
        assert (after.question, after.answered) == (before.question, 1)
        assert after.estimate.entropy == pytest.approx(before.estimate.entropy)
        assert localisation.answer(after.question, 0).answered == 2


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"positions": 2, "prior": {"weights": [[0, 0], [0, 0]]}}, "no interval any weight"),
        ({"positions": 2, "prior": {"weights": [[1, 0], [1, 1]]}}, "ends before it starts"),
        ({"positions": 2, "prior": {"weights": [[1, -1], [0, 1]]}}, "greater than or equal to 0"),
        ({"positions": 2, "prior": {"weights": [[1, 1], [0]]}}, "2 rows of 2"),
        ({"prior": {"absent": 1}}, "prior.absent"),
        ({"types": [gaussian(), gaussian(0)]}, "type 2 carries no information"),
        ({"types": [binary(0.5)]}, "no information"),
        ({"types": [sampled([0, 0], [0, 0, 0])]}, "no information"),
        ({"types": [sampled([2, 2], [3, 4])]}, "must each vary"),
        ({"positions": None, "stop": {"questions": 1001}}, "at most 1000"),
        ({"lambda": 1}, "unknown field"),
    ],
)
def test_a_bad_request_names_its_cause(client, settings, cause):
    with pytest.raises(DwellwiseError, match=cause) as refusal:
        start(client, **settings)
    assert refusal.value.status == 422


@pytest.mark.parametrize(
    ("settings", "y", "cause"),
    [
        ({}, 1e6, "cannot produce"),
        ({}, float("nan"), "y: "),
        ({"types": [binary(0.1)]}, 0.5, "send 0 or 1"),
        ({"types": [binary(0)], "positions": 1}, 0, "impossible"),
    ],
)
def test_an_impossible_answer_leaves_the_posterior_intact(client, settings, y, cause):
    localisation = start(client, **settings)
    before = localisation.info()
    with pytest.raises(DwellwiseError, match=cause):
        localisation.answer(before.question, y)
    assert localisation.info() == before
    assert localisation.answer(before.question, 1).answered == 1


def test_the_two_kinds_of_session_refuse_each_others_routes(client):
    image = client.create_session(policy="uniform", instrument=external())
    with pytest.raises(DwellwiseError, match="no localisation"):
        Localisation(client, image.id).info()
    with pytest.raises(DwellwiseError, match="kind scalar"):
        start(client).session.questions(wait=0)
