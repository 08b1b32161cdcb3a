"""Answers under a mask, and replies that carry the next questions."""

import numpy as np

from dwellwise import npy
from harness.servers import external
from services.imaging.setup import SYNTHETIC_SCORER
from tests.support.bridges import refusal


def masked(client):
    sem, hole = external(masks=True), {"top": 8, "bottom": 88, "a": 8, "b": 120}
    session = client.create_session(instrument=sem, scorer=SYNTHETIC_SCORER, never=[hole])
    (question,) = session.questions().questions
    return session, question, np.random.default_rng(0).random(question.shape)


def test_the_lit_pixels_alone_are_the_same_answer_as_the_whole_rectangle(client):
    session, question, pixels = masked(client)
    lit = question.lit()
    short = refusal(session.send_answer, question.id, npy.dumps(pixels[lit][1:]))
    assert f"or ({lit.sum()},) for its lit pixels alone" in short
    session.send_answer(question.id, npy.dumps(pixels[lit]))
    session.send_answer(question.id, npy.dumps(pixels))

    assert refusal(session.send_answer, question.id, npy.dumps(pixels[lit] + 1)).startswith("409")
    np.testing.assert_array_equal(session.stored_answer(question.id), pixels * lit)


def test_unlit_junk_takes_no_disk(own, store):
    session, question, pixels = masked(own)
    session.send_answer(question.id, npy.dumps(pixels))
    (blob,) = (store.location.data_dir / "blobs/sessions" / session.id).rglob("*.zst")
    assert blob.stat().st_size < pixels[question.lit()].nbytes + 200


def test_a_reply_can_carry_the_next_questions(client):
    session = client.create_session(policy="uniform", instrument=external(), slices=2)
    (first,) = session.questions().questions
    assert session.questions(0, after=first.id).questions == []
    (second,) = session.answer(first, np.ones(first.shape), wait=10).questions

    assert second.slice == 1
    assert session.answer(second, np.ones(second.shape), wait=10).state == "finished"
