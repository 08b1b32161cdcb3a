import numpy as np

from harness import vendors
from services.core import geometry
from services.core.geometry import Rect
from services.imaging.setup import SYNTHETIC_SCORER
from services.imaging.slices.layers import SliceLayers
from tests.support.bridges import simulate


def test_five_pixels_of_drift_add_under_a_tenth_to_the_target_error(client):
    stack = vendors.synthetic(2, Rect(0, 512, 0, 768))
    still, drifting = (
        vendors.measure(client, *stack, SYNTHETIC_SCORER, vendors.CASES[case])
        for case in ("thermo-masks", "thermo-masks-drift")
    )

    assert drifting["target_error"] < 1.1 * still["target_error"]
    assert drifting["rejected_frames"] == still["rejected_frames"] == 0


def test_the_image_is_the_mean_of_the_answers_at_their_recorded_places(client):
    for drift_px in (0, 5):
        session = simulate(client, instrument={"drift_px": drift_px, "command_overhead_ms": 1})
        assert session.wait().state == "finished"
        total, scans, shifts = *np.zeros((2, 192 + 10, 256 + 10)), set()
        for record in session.history(1):
            area = Rect.of(record).moved(5 + record.shift_rows, 5 + record.shift_columns).area
            total[area] += (
                record.lit() * session.stored_answer(record.id).astype(float) * record.scans
            )
            scans[area] += record.lit() * record.scans
            shifts.add((record.shift_rows, record.shift_columns))

        total, scans = total[5:-5, 5:-5], scans[5:-5, 5:-5]
        assert (shifts == {(0, 0)}) == (drift_px == 0)
        np.testing.assert_array_equal(session.scans(1), scans)
        np.testing.assert_array_equal(session.image(1), (total / scans).astype(np.float32))


def test_pictures_and_layers_agree_at_the_seams_of_sectors(own, store, monkeypatch):
    monkeypatch.setattr(geometry, "SECTOR_SIDE", 128)
    session = simulate(own, instrument={"drift_px": 5, "command_overhead_ms": 1})
    assert session.wait().state == "finished"
    assert any(each.shift_rows or each.shift_columns for each in session.history(1))
    layers, rng = SliceLayers(store, session.id, 1), np.random.default_rng(0)
    image, dose = session.image(1), session.dose(1)

    for step in (1, 2, 3, 8):
        window = Rect(*map(int, rng.integers((0, 150, 0, 150), (60, 192, 60, 256))))
        for layer, whole in (("image", image), ("dose", dose)):
            canvas = layers.merged(layer, window, step)
            drawn = canvas.image() if layer == "image" else canvas.scans
            np.testing.assert_array_equal(drawn, whole[window.area][::step, ::step])
