"""Changing a running session's scorer and regions."""

import numpy as np

from dwellwise.wire.instruments import Noise
from harness.servers import external
from services.core.geometry import Rect
from services.numerics.noise import noisy_mean
from services.numerics.policies.targeted.policy import TargetedPolicy
from services.numerics.scorers.catalogue import builtin_scorer
from services.simulators.tissue import SyntheticTissue
from tests.support.workflow import add_twin, refused, serving

TISSUE = SyntheticTissue(0)
CORNER = {"top": 0, "bottom": 32, "a": 0, "b": 48}
SETTINGS = {
    "scorer": "builtin:synthetic",
    "instrument": external(512, 512, masks=True, command_overhead_ms=5, pixel_size_nm=5),
    "slices": 4,
}


def answer_until(session, stop):
    """Returns before answering the first question for which `stop` holds."""
    while (batch := session.questions()).state == "running":
        for question in batch.questions:
            if stop(question):
                return
            clean = TISSUE.window(question.slice, Rect.of(question))
            rng = np.random.default_rng(question.id)
            session.answer(question, noisy_mean(clean, question.scans, Noise(), rng))


def acquire(data_dir, stops):
    """Changes the run on slice 1, and then starts a new server at each of the stops."""
    with serving(data_dir) as client:
        add_twin(data_dir)
        session = client.create_session(**SETTINGS)
        answer_until(session, lambda question: question.slice == 1)
        session.change(scorer="twin")
        session.change(always=[CORNER])
    for stop in (*stops, lambda _: False):
        with serving(data_dir) as client:
            answer_until(session := client.session(session.id), stop)
            if (info := session.info()).state == "finished":
                scans = np.stack([session.scans(index) for index in range(4)])
                return info, list(session.events()), scans
    raise AssertionError(info.reason)


def test_a_change_holds_from_the_next_slice_whenever_the_server_restarts(tmp_path, monkeypatch):
    seen, step = set(), TargetedPolicy.step

    def watched(policy, situation):
        is_built_in = policy._scorer is builtin_scorer("neural")
        seen.add((situation.slice, is_built_in, bool(situation.carried)))
        return step(policy, situation)

    monkeypatch.setattr(TargetedPolicy, "step", watched)

    info, events, scans = acquire(tmp_path / "calm", [])
    stops = [lambda q: q.slice == 2, lambda q: q.slice == 2 and q.k > 1, lambda q: q.slice == 3]
    *_, after_restarts = acquire(tmp_path / "restarted", stops)

    np.testing.assert_array_equal(after_restarts, scans)
    assert seen == {(0, True, False), (1, True, True), (2, False, False), (3, False, True)}
    assert (scans[:, *Rect(**CORNER).area].min((1, 2)) == 600).tolist() == [
        False,
        False,
        True,
        True,
    ]
    recorded = [(each.slice, each.scorer, len(each.always)) for each in info.changes]
    assert recorded == [(2, "twin", 0), (2, "twin", 1)]
    assert (info.settings["scorer"], info.settings["always"]) == ("builtin:synthetic", [])
    assert [each.slice for each in events if each.kind == "changed"] == [2, 2]


def test_a_change_that_cannot_work_is_refused_and_not_recorded(own, tmp_path):
    add_twin(tmp_path / "data", pixel_size_nm=20)
    session = own.create_session(**SETTINGS)
    uniform = own.create_session(policy="uniform", instrument=external(), slices=2)

    for target, change, words in (
        (session, {}, "give a scorer"),
        (session, {"scorer": "none"}, "no scorer 'none'"),
        (session, {"scorer": "twin"}, "20 nm pixels"),
        (session, {"always": [CORNER | {"b": 513}]}, "outside the frame"),
        (uniform, {"scorer": "twin"}, "uses no scorer"),
        (uniform, {"always": []}, "targeted policy only"),
    ):
        with refused(422, words):
            target.change(**change)
    session.finish()
    with refused(409, "last slice"):
        session.change(always=[CORNER])
    session.cancel()
    with refused(409, "already cancelled"):
        session.change(always=[CORNER])

    assert session.info().changes == []


def test_a_scorer_that_a_change_names_is_kept_until_the_session_goes(own, tmp_path):
    twin, session = add_twin(tmp_path / "data"), own.create_session(**SETTINGS)
    session.change(scorer="twin")
    session.cancel()

    with refused(409, session.id):
        own.connection.request("DELETE", f"/scorers/{twin}")
    session.delete()
    own.connection.request("DELETE", f"/scorers/{twin}")
