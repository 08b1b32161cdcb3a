"""The audit's marks, replay, the interval curves and the session list."""

import numpy as np
import pytest

from harness.servers import external
from services.core.geometry import Rect
from tests.support.workflow import (
    SEM,
    add_twin,
    ask_to_train,
    audited_session,
    refused,
    training_set,
)


@pytest.fixture
def specimen(own):
    image = np.random.default_rng(0).integers(0, 255, (64, 64))
    return own.specimen(own.upload_specimen("x", [image], [image > 128]).id)


def test_a_marked_miss_is_a_label_of_the_next_training(own, store, specimen, tmp_path):
    add_twin(tmp_path / "data", specimen.id)
    session = audited_session(own, scorer="twin")
    tiles = list(session.audit())
    assert len(tiles) == session.info().missed_share.audited_patches
    tile, rect = tiles[0], Rect.of(tiles[0])
    assert (session.scans(tile.slice, **rect._asdict()) == 600).all()
    pixels, paint = session.image(tile.slice, **rect._asdict()), np.full(rect.shape, 2)
    paint[2:9, 3:7] = 1
    earlier = ask_to_train(own, specimen.id)

    assert session.mark(tile.slice, 0, "clear").mark.background_pixels == rect.pixels
    session.mark(tile.slice, 0, "miss", paint)
    with refused(422, "some target pixels"):
        session.mark(tile.slice, 0, "miss", paint * 0)
    with refused(422, "need one a pixel"):
        session.mark(tile.slice, 0, "miss", paint[1:])
    with refused(404, "no tile 99"):
        session.mark(tile.slice, 99, "miss")

    mark = next(session.audit()).mark
    assert (mark.verdict, mark.target_pixels, mark.specimen_id) == ("miss", 28, specimen.id)
    session.cancel()
    session.delete()
    assert specimen.info().marks == 1
    assert len(training_set(store, earlier).images) == 1
    data = training_set(store, ask_to_train(own, specimen.id))
    image, labels = data.images[1], data.labels[1]
    np.testing.assert_array_equal(image[labels >= 0], pixels.ravel())
    np.testing.assert_array_equal(labels[labels >= 0], (paint == 1).ravel())


def test_marks_under_the_built_in_scorer_are_learnt_by_naming_the_session(own, store, specimen):
    session = audited_session(own)
    tile = next(session.audit())

    mark = session.mark(tile.slice, tile.number, "miss").mark

    assert mark.specimen_id is None
    assert len(training_set(store, ask_to_train(own, specimen.id)).labels) == 1
    data = training_set(store, ask_to_train(own, specimen.id, sessions=[session.id]))
    assert (data.labels[1] == 1).sum() == mark.target_pixels > 0
    with refused(422, "no session 'gone'"):
        ask_to_train(own, specimen.id, sessions=["gone"])
    session.unmark(tile.slice, tile.number)
    assert next(session.audit()).mark is None
    assert [event.kind for event in session.events()].count("marked") == 2


def test_a_slice_is_replayed_question_by_question(client):
    session = client.create_session(instrument=SEM, slices=1)
    session.wait()
    questions, scans = list(session.history(0)), np.zeros((512, 512), int)
    assert len(questions) > 1

    assert not session.scans(0, until=0).any()
    for question in questions:
        scans[Rect.of(question).area] += question.scans * question.lit()
        np.testing.assert_array_equal(session.scans(0, until=question.id), scans)
        np.testing.assert_array_equal(session.dose(0, until=question.id), scans)
    np.testing.assert_allclose(session.image(0, until=1), session.stored_answer(1), rtol=1e-6)


def test_algorithm_1_keeps_each_question_s_triangle_and_entropy(client):
    frame = {"driver": "simulated", "height": 60, "width": 300}
    settings = {"policy": "interval", "faithful": True, "questions_per_strip": 5}
    session = client.create_session(instrument=frame, slices=1, **settings)
    session.wait()

    curves = session.interval_curves(0)

    assert [each.id for each in curves.questions] == [each.id for each in session.history(0)]
    assert len({each.entropy for each in curves.questions}) > 5
    for question in curves.questions:
        triangle = session.interval_curves(0, until=question.id).triangle
        p = np.append(triangle.mass, triangle.absent)
        assert (triangle.top, np.shape(triangle.mass)) == (question.top, (10, 10))
        assert -(p[p > 0] * np.log2(p[p > 0])).sum() == pytest.approx(question.entropy, abs=0.02)
    mass = np.array(session.interval_curves(0, strip=0).triangle.mass)
    coverage = [mass[: block + 1, block:].sum() for block in range(10)]
    np.testing.assert_allclose(coverage, session.posterior(0)[15, 15::30], atol=0.02)
    for each in curves.gains:
        assert each.gain[0] == pytest.approx(-4.5e-4 * each.scans)
        assert max(each.gain) == pytest.approx(each.best_gain, abs=0.002)
    assert session.interval_curves(0, until=0).triangle is None
    with refused(404, "strips 0 to 1"):
        session.interval_curves(0, strip=2)


def test_the_default_interval_policy_s_triangle_sums_to_its_blocks(client):
    frame = SEM | {"height": 240, "width": 480, "command_overhead_ms": 0}
    session = client.create_session(policy="interval", instrument=frame, slices=1, full_scans=2000)
    session.wait()
    blocks = session.posterior(0).reshape(8, 30, 16, 30).max((1, 3))
    strip = int(blocks.sum(1).argmax())

    curves = session.interval_curves(0, strip=strip)

    mass = np.array(curves.triangle.mass)
    coverage = [mass[: block + 1, block:].sum() for block in range(16)]
    np.testing.assert_allclose(coverage, blocks[strip], atol=1e-4)
    bits = -(blocks * np.log2(blocks) + (1 - blocks) * np.log2(1 - blocks)).sum()
    assert curves.questions[-1].entropy == pytest.approx(bits, rel=1e-3)


def test_the_overview_filters_sorts_pages_and_totals(own):
    saving = own.create_session(name="Beta 100% cortex", instrument=SEM, slices=1).wait()
    plain = own.create_session(name="alpha cortex", policy="uniform", instrument=external())
    plain.answer_all(lambda question: np.zeros(question.shape))
    unnamed = own.create_session(policy="uniform", instrument=external())
    with refused(409, "not interval"):
        plain.interval_curves(0)

    def ids(*text, **options):
        return [each.id for each in own.overview(*text, **options).sessions]

    assert ids() == [unnamed.id, plain.id, saving.id]
    assert ids(sort="name", descending=False) == [plain.id, saving.id, unnamed.id]
    assert ids(sort="saved_s", limit=1) == ids("%") == ids("CORTEX targeted") == [saving.id]
    assert ids(state="running") == ids(unnamed.id[:8]) == [unnamed.id]
    page = own.overview("cortex", limit=1)
    assert (page.total, page.sessions[0].id) == (2, plain.id)
    hours = (saving.usage.uniform_s - saving.usage.instrument_s) / 3600
    assert page.hours_saved == page.simulated_hours_saved == pytest.approx(hours)
    assert hours > 0 == own.overview("nothing").hours_saved
