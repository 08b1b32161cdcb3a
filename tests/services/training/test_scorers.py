"""Specimens, and scorers trained from them by a job."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from dwellwise import DwellwiseError
from dwellwise.wire.instruments import Noise
from harness.servers import external
from services.core.geometry import Rect
from services.numerics.channels.calibration import Calibration
from services.numerics.noise import noisy_mean
from services.numerics.scorers.folds import assign_folds
from services.numerics.scorers.views import measure_levels
from services.simulators.tissue import SyntheticTissue
from services.specimens.labels import classify

FRAME = Rect(0, 384, 0, 384)
BLOCKS = [SyntheticTissue(seed) for seed in range(100, 106)]
IMAGES = np.array([block.window(0, FRAME) for block in BLOCKS])
MASKS = np.array([block.targets(0, FRAME) for block in BLOCKS])


def test_a_scorer_is_trained_listed_and_reused_on_an_uploaded_specimen(client):
    specimen = client.upload_specimen("block", IMAGES.astype(np.uint16) * 200, MASKS, 5.0)
    progress = []
    scorer = client.train("mine", specimen.id, progress.append, effort=0.04)

    assert progress == sorted(progress)
    assert any(0 < share < 1 for share in progress)
    assert scorer.summary["jaccard"] > 0.5
    assert scorer in client.scorers()

    tissue = SyntheticTissue(7)
    unseen = client.upload_specimen("next", [tissue.window(n, FRAME) for n in range(2)])
    session = client.create_session(
        scorer="mine", instrument={"driver": "simulated", "specimen": unseen.id}
    )
    assert session.wait().slices_done == 2
    scans = session.scans(1)
    assert (scans[tissue.targets(1, FRAME)] >= 300).mean() > 0.9
    assert scans.mean() < 300

    with pytest.raises(DwellwiseError, match="5 nm pixels"):
        client.create_session(scorer="mine", instrument=external(pixel_size_nm=20))
    with pytest.raises(DwellwiseError, match=session.id):
        client.connection.request("DELETE", f"/scorers/{scorer.id}")


def test_a_cancelled_training_leaves_a_scorer_that_says_so(client):
    specimen = client.upload_specimen("block", IMAGES, MASKS)
    scorer = client.connection.post("/scorers", {"name": "dropped", "specimen": specimen.id})
    with pytest.raises(DwellwiseError, match="still using"):
        client.delete_specimen(specimen.id)

    assert client.connection.post(f"/jobs/{scorer['job']['id']}/cancel")["state"] == "cancelled"
    with pytest.raises(DwellwiseError, match="its job is cancelled"):
        client.create_session(scorer="dropped")
    client.delete_specimen(specimen.id)


@pytest.mark.parametrize(
    ("masks", "cause"),
    [
        (MASKS[:, :-1], r"mask of slice 0 has shape \(383, 384\)"),
        (MASKS[:-1], "6 images but 5 masks"),
        (MASKS * 0.5, "whole-number"),
    ],
)
def test_masks_that_do_not_match_leave_no_specimen(client, masks, cause):
    before = client.specimens()
    with pytest.raises(DwellwiseError, match=cause):
        client.upload_specimen("bad", IMAGES, masks)
    assert client.specimens() == before


@pytest.mark.parametrize(
    ("masks", "cause"), [(MASKS * 0, "empty"), (MASKS * 0 + 1, "no background"), (None, "no masks")]
)
def test_masks_with_nothing_to_learn_are_refused(client, masks, cause):
    specimen = client.upload_specimen("bad", IMAGES, masks)
    with pytest.raises(DwellwiseError, match=cause) as refusal:
        client.train("never", specimen.id)
    assert refusal.value.status == 422


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({}, [0, 1, 1, 1]),
        ({"target_labels": [2]}, [0, 0, 1, 0]),
        ({"background_labels": [3]}, [-1, 1, 1, 0]),
        ({"target_labels": [1], "background_labels": [2]}, [-1, 1, 0, -1]),
    ],
)
def test_users_pick_targets_among_classes_and_strokes(labels, expected):
    chosen = labels.get("target_labels"), labels.get("background_labels")
    assert classify(np.arange(4), *chosen).tolist() == expected


def test_a_fold_holds_the_same_place_out_of_every_slice_and_some_of_each_label():
    folds = assign_folds(list(MASKS.astype(np.int8)), 4)
    for fold in range(4):
        assert 0.125 < MASKS[:, folds == fold].sum() / MASKS.sum() < 0.5


def test_calibration_recovers_probabilities_from_overconfident_scores():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-3, 3, 2_000_000)
    calibration = Calibration.fit(
        2 * log_odds + 1, rng.random(log_odds.size) < special.expit(log_odds)
    )
    probe = np.array([-5.0, -2, 0, 2])
    np.testing.assert_allclose(calibration(2 * probe + 1), probe, atol=0.15)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.floats(0.01, 500), st.floats(-1e4, 1e5), st.integers(2, 30), st.sampled_from([0, 0.5]))
def test_levels_are_read_off_a_survey_in_any_units(gain, offset, scans, rho):
    noise = Noise(slope=0, intercept=120, line_correlation=rho)
    survey = noisy_mean(IMAGES[0], scans, noise, np.random.default_rng(0)).astype(float)
    levels, clean = measure_levels(gain * survey + offset, scans), measure_levels(IMAGES[0], 1)

    assert levels.contrast / gain == pytest.approx(clean.contrast, rel=0.08)
    # Correlated noise averages down as if it were white and (1 + ρ) / (1 − ρ) times the variance.
    white = 120 * ((1 + rho) / (1 - rho)) ** 0.5
    assert levels.noise * levels.contrast / gain == pytest.approx(white, rel=0.12)
