"""Paint in blocks, and on several replicas at once."""

import numpy as np

from services.core.arrays import pack
from services.core.geometry import Rect
from services.specimens import paint
from services.specimens.labels import count_paint
from services.specimens.paint import Paint, Paintings
from services.specimens.stacks import Specimens


def test_any_strokes_read_back_at_any_step(monkeypatch):
    monkeypatch.setattr(paint, "BLOCK", 16)
    rng = np.random.default_rng(0)
    expected = rng.integers(0, 3, (50, 70), np.uint8)
    packed, counts = pack({"paint": expected}), count_paint(expected)  # as 0.1.0 stored it

    def window():
        return Rect(*(int(edge) for n in (51, 71) for edge in np.sort(rng.choice(n, 2, False))))

    for _ in range(100):
        painted, stroke, seen, step = (
            Paint((50, 70), packed),
            window(),
            window(),
            rng.integers(1, 9),
        )
        expected[stroke.area] = rng.integers(0, rng.integers(1, 4), stroke.shape)
        painted.write(stroke, expected[stroke.area])
        packed = painted.packed()
        counts = {name: count + painted.gained[name] for name, count in counts.items()}

        read = Paint((50, 70), packed).read(seen, int(step))
        np.testing.assert_array_equal(read, expected[seen.area][::step, ::step])
        assert counts == count_paint(expected)


def test_a_stroke_on_another_replica_in_between_is_kept(own, store, monkeypatch):
    specimen = own.specimen(own.upload_specimen("tissue", np.zeros((1, 8, 8), np.uint8)).id)
    packed, others = Paint.packed, [np.full((2, 2), 2)]

    def packed_as_another_paints(self):
        if others:
            specimen.set_paint(0, others.pop(), top=4)
        return packed(self)

    monkeypatch.setattr(Paint, "packed", packed_as_another_paints)
    Paintings(store, Specimens(store)).write(specimen.id, 0, Rect(0, 1, 0, 3), np.ones((1, 3)))

    assert np.bincount(specimen.paint(0).ravel()).tolist() == [57, 3, 4]
    [slice] = specimen.slices()
    assert (slice.target_pixels, slice.background_pixels) == (3, 4)
