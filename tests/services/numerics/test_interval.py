"""The `interval` policy and its SVM scorer, on synthetic tissue."""

from dataclasses import astuple
from itertools import groupby, product

import numpy as np
import pytest
from sklearn.svm import SVC

from dwellwise import DwellwiseError
from dwellwise.wire.instruments import Capabilities, Noise
from dwellwise.wire.sessions import SessionRequest
from harness.servers import external
from services.benchmark.play import Detector, play
from services.core.errors import InvalidError
from services.core.geometry import Rect
from services.numerics.channels.information import QuestionType
from services.numerics.noise import noisy_mean
from services.numerics.policies.catalogue import make_policy
from services.numerics.policies.interval.runs import best_runs
from services.numerics.policies.rehearsal import rehearse
from services.numerics.posteriors.discrete import DiscretePosterior
from services.numerics.scorers.base import TrainingSet
from services.numerics.scorers.catalogue import builtin_scorer
from services.numerics.scorers.histograms import block_features, window_features
from services.numerics.scorers.svm import Machine, SvmScorer
from services.numerics.scorers.svm_training import fit_channel
from services.simulators.tissue import SyntheticTissue
from tests.support.svm import trained_svm

TISSUE = SyntheticTissue(7)


def stack(height, width, slices):
    frame = Rect(0, height, 0, width)
    return (
        [TISSUE.window(20 * index, frame) for index in range(slices)],
        [TISSUE.targets(20 * index, frame) for index in range(slices)],
    )


def rehearsed(image, kind="svm", gain=1.0, offset=0.0, declared=(), **settings):
    instrument = external(*image.shape, **{"command_overhead_ms": 1} | dict(declared))
    request = SessionRequest(policy="interval", instrument=instrument, **settings)
    rng = np.random.default_rng(0)

    def scan(_, rect, scans):
        return gain * noisy_mean(image[rect.area], scans, Noise(), rng).astype(float) + offset

    return list(rehearse(make_policy(request, builtin_scorer(kind)), scan, 1))


@pytest.fixture(scope="module")
def tissue():
    images, masks = stack(400, 600, 1)
    return images[0], masks[0]


def test_it_runs_on_a_fresh_server(client):
    session = client.create_session(policy="interval", slices=1)
    info = session.wait()

    assert info.state == "finished"
    assert info.usage.mean_scans < 450
    targets = SyntheticTissue(0).targets(0, Rect(0, 768, 0, 1024))
    assert (session.scans(0)[targets] >= 300).mean() > 0.97
    posterior = session.posterior(0)
    assert posterior[targets].mean() > 0.5 > 0.1 > posterior[~targets].mean()


def test_a_trained_svm_beats_uniform_scanning_by_questions_on_strips(client):
    images, masks = stack(384, 512, 2)
    scorer = trained_svm(client)
    instrument = Capabilities(height=384, width=512, command_overhead_ms=1)
    settings = {"policy": "interval", "scorer": scorer.name}

    played = play(client, images, masks, instrument, settings, Detector(gain=40, offset=9))

    assert {4, 20, 40, 60} <= {each["scans"] for each in scorer.summary["types"]}
    assert played.figures.quality
    assert played.figures.beam_speedup > 1.3
    assert played.figures.mean_scans == pytest.approx(played.session.info().usage.mean_scans)
    _, *later = played.session.history(0)
    assert all(q.top % 30 == 0 and q.bottom - q.top <= 30 for q in later)
    looks = [q for q in later if q.k <= 4]
    assert looks
    assert all(q.gain > 0 and q.scans == (4, 20, 40, 60)[q.k - 1] for q in looks)
    assert all(0 <= q.score <= 1 for q in looks)


def test_too_few_labels_fail_training_with_the_cause():
    mask = np.zeros((64, 64), np.int8)
    mask[5, 5] = 1
    data = TrainingSet([stack(64, 64, 1)[0][0].astype(np.float32)], [mask], Noise())
    with pytest.raises(InvalidError, match="too little is labelled"):
        SvmScorer.train(data, lambda _: None)


def test_it_accepts_the_neural_scorer(tissue):
    image, targets = tissue
    [sector] = rehearsed(image, "neural")
    assert (sector.canvas.scans[targets] >= 300).mean() > 0.97
    assert sector.canvas.scans.mean() < 300


@pytest.mark.parametrize("faithful", [False, True])
def test_gain_and_offset_change_no_question(tissue, faithful):
    def questions(**detector):
        [sector] = rehearsed(tissue[0], faithful=faithful, questions_per_strip=10, **detector)
        return [(ask.rect, ask.scans) for ask in sector.asks]

    assert questions() == questions(gain=2.0**-7, offset=-16.0)


@pytest.mark.parametrize("seed", range(24))
def test_any_frame_and_settings_keep_the_instruments_limits(seed):
    rng = np.random.default_rng(seed)
    height, width = (int(rng.choice([1, 7, 44, 46, 131, 270])) for _ in range(2))
    alignment, full = int(rng.choice([1, 4, 7, 64])), int(rng.choice([3, 30, 101, 600, 5000]))
    faithful = bool(seed % 2)
    [sector] = rehearsed(
        stack(height, width, 1)[0][0],
        declared={"alignment": alignment, "command_overhead_ms": rng.choice([0, 1, 800])},
        full_scans=full,
        faithful=faithful,
        questions_per_strip=12,
        question_scans=[[2], [3, 25, 90]][seed % 4 // 2],
        block_px=int(rng.choice([10, 30, 45])),
    )

    assert sector.canvas.scans.max() <= full
    assert faithful or sector.canvas.scans.min() >= 1
    for top, bottom, a, b in (ask.rect for ask in sector.asks):
        assert top % alignment == a % alignment == 0
        assert bottom % alignment == 0 or bottom == height
        assert b % alignment == 0 or b == width


@pytest.mark.parametrize("contrast", [0, 40])
def test_foreign_tissue_gets_the_full_dose_and_a_warning(contrast):
    grains = np.random.default_rng(0).normal(128, contrast, (128, 128))
    [sector] = rehearsed(np.kron(grains, np.ones((4, 4))))
    assert (sector.canvas.scans == 600).all()
    assert "unlike the scorer's training slices" in sector.warnings[0]


def test_drift_leaves_each_block_within_the_full_dose(client):
    instrument = {"driver": "simulated", "height": 240, "width": 420, "drift_px": 3}
    session = client.create_session(
        policy="interval", slices=1, instrument=instrument | {"command_overhead_ms": 1}
    )
    assert session.wait().state == "finished"

    aimed = np.zeros((240, 420), int)
    for question in session.history():
        aimed[Rect.of(question).area] += question.scans
    assert aimed.max() == 600


def test_costlier_commands_are_fewer(tissue):
    counts = [
        len(rehearsed(tissue[0], declared={"command_overhead_ms": ms})[0].asks)
        for ms in (0, 30, 800)
    ]
    assert counts[0] > counts[1] > counts[2] == 1


def test_faithful_asks_algorithm_1s_questions_and_carries_its_posterior(client):
    """Replays the server's record with a brute-force search and equation 2."""
    session = client.create_session(
        policy="interval",
        faithful=True,
        questions_per_strip=8,
        question_scans=[20],
        slices=1,
        instrument={"driver": "simulated", "height": 90, "width": 964},
    )
    assert session.wait().state == "finished"

    history = list(session.history())
    assert [(top, len(list(each))) for top, each in groupby(q.top for q in history)] == [
        (0, 8),
        (30, 8),
        (60, 8),
    ]

    [level] = [each for each in builtin_scorer("svm").levels if each.scans == 20]
    k, posterior = QuestionType(level.gaussian, 20, 4.5e-4), DiscretePosterior.uniform(32, 0.5)
    for question in history:
        a, b = question.a // 30, question.b // 30 - 1
        best = k.gain(posterior.within[np.triu_indices(32)].clip(0, 1)).max()
        assert question.gain == pytest.approx(best)
        assert k.gain(min(posterior.within[a, b], 1)) == pytest.approx(best)
        posterior = posterior.updated(a, b, level.gaussian, question.score)
    assert session.posterior(0)[75, 15:960:30] == pytest.approx(posterior.coverage(), abs=0.02)


def test_faithful_suppresses_a_target_at_the_full_dose_and_finds_the_next():
    image = stack(30, 960, 1)[0][0]
    [sector] = rehearsed(image, faithful=True, question_scans=[60], cost_weight=0)

    doses = np.zeros(960, int)
    asked_after_first_full = 0
    for ask in sector.asks:
        asked_after_first_full += doses.max() == 600
        doses[ask.rect.a : ask.rect.b] += ask.scans
    assert doses.max() == 600
    assert asked_after_first_full > 0


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"question_scans": [20, 4]}, "more scans than the one before"),
        ({"faithful": True, "full_scans": 3}, "above full_scans"),
        ({"faithful": True, "policy": "uniform"}, "interval policy only"),
    ],
)
def test_bad_settings_are_refused(client, settings, cause):
    with pytest.raises(DwellwiseError, match=cause):
        client.create_session(**{"policy": "interval"} | settings)


@pytest.mark.parametrize("seed", range(5))
def test_best_runs_match_enumeration(seed):
    gains = np.random.default_rng(seed).normal(size=(1, 6, 3)) * [0, 1, 1]

    def total(options):
        commands = sum(option > 0 for option, _ in groupby(options))
        return gains[0, range(6), options].sum() - 0.7 * commands

    best = max(map(total, product(range(3), repeat=6)))
    assert sum(run.gain for run in best_runs(gains, 0.7)) == pytest.approx(best)


def test_stored_support_vectors_decide_as_scikit_learn_does():
    rows = np.random.default_rng(0).random((700, 5), np.float32)
    svm = SVC(gamma=2.0).fit(rows[:100], rows[:100, 0] > rows[:100, 1])
    machine = Machine(svm.support_vectors_, svm.dual_coef_[0], svm.intercept_[0], np.array(2.0))
    assert machine.decide(rows) == pytest.approx(svm.decision_function(rows), abs=1e-4)


def test_a_blocks_features_are_its_centre_and_its_surround():
    grey = np.full((30, 90), -2.9)
    grey[10:20, 40:50] = 2.9
    features = block_features(grey, np.array([0, 30, 60, 90]))

    assert np.flatnonzero(features[1]).tolist() == [15, 16]
    assert features == pytest.approx(window_features(grey)[1, 1::3])


def test_a_channel_is_fitted_to_intervals_that_hold_a_whole_target():
    blocks = np.array([0, 0, 1, 1, 0, 0], bool)
    cells = [np.tile(blocks.repeat(3), (3, 1))] * 10
    shares = [[], []]
    for a, b in map(sorted, product(range(6), repeat=2)):
        shares[a <= 2 and b >= 3].append(blocks[a : b + 1].mean())

    fitted = fit_channel(cells, cells, np.random.default_rng(0))

    expected = [statistic(each) for each in shares for statistic in (np.mean, np.std)]
    assert astuple(fitted) == pytest.approx(expected, abs=0.01)
