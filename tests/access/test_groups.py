"""The ways from one group to another that no route's path shows."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from dwellwise import DwellwiseError
from tests.access.support import UNIFORM, bearer, bridged, labelled_specimen, uploaded_series
from tests.instruments.rig import eventually
from tests.support import DWELLWISE, environment, external
from tests.workflow.support import refused


@pytest.fixture(scope="module")
def ann(facility):
    return facility.member("ann", "operator", "mito")


@pytest.fixture(scope="module")
def bob(facility):
    return facility.member("bob", "operator", "synapse")


def finished(client, **settings):
    session = client.create_session(**UNIFORM | settings)
    session.answer_all(lambda question: np.random.default_rng(0).random(question.shape))
    return session


def test_lists_and_totals_hold_only_the_groups_own(facility):
    one, other = (facility.member("cy", "operator", group) for group in ("one", "other"))
    session, specimen = finished(one, name="secret"), labelled_specimen(one, "secret")
    scorer, series = facility.scorer("secret", "one"), uploaded_series(one)
    colleague = facility.member("di", "viewer", "one")
    assert [each.id for each in colleague.sessions()] == [session.id]
    assert [(each.id, each.owner) for each in colleague.specimens()] == [(specimen, "cy")]
    assert [each.id for each in colleague.scorers()] == [scorer.id]
    assert colleague.overview("secret").total == facility.admin.overview("secret").total == 1
    assert (other.overview().total, other.overview(session.id).hours_saved) == (0, 0)

    paths = facility.http.get("/openapi.json").json()["paths"]
    lists = [path for path in paths if "get" in paths[path] and "{" not in path]
    assert len(lists) >= 10
    for path in lists:
        text = facility.http.get(path, headers=bearer(other.key)).text
        for word in ("secret", session.id, specimen, scorer.id, scorer.job_id, series):
            assert word not in text, path


def test_a_body_or_a_query_cannot_name_another_groups_things(facility, ann, bob):
    specimen, scorer = labelled_specimen(ann), facility.scorer("anns", "mito")
    session, own_specimen = finished(ann), labelled_specimen(bob)
    facility.scorer("bobs", "synapse")
    own = bob.create_session(scorer="bobs", slices=3, instrument=external())
    for name in (scorer.id, "anns"):
        for status, call in (
            (422, lambda name=name: bob.create_session(scorer=name, instrument=external())),
            (422, lambda name=name: bob.forecast(scorer=name)),
            (422, lambda name=name: own.change(scorer=name)),
            (404, lambda name=name: bob.scorer(name)),
        ):
            with refused(status, "there is no scorer"):
                call()
        for path in (
            f"/specimens/{own_specimen}/prediction/0",
            f"/specimens/{own_specimen}/pictures/0/prediction.png",
            f"{finished(bob).path}/slices/0/evidence",
        ):
            with refused(404, r"there is no scorer .*; there are \['bobs'\]"):
                bob.connection.get(path, scorer=name)
    with refused(422, "there is no specimen"):
        bob.create_session(
            policy="uniform", instrument={"driver": "simulated", "specimen": specimen}
        )
    with refused(422, "there is no specimen"):
        bob.train("stolen", specimen)
    with refused(422, "there is no session"):
        bob.train("stolen", own_specimen, sessions=[session.id])
    series = uploaded_series(ann)
    for path, body in (
        ("/designs", {"series": [series]}),
        ("/kspace", {"instrument": {"series": series}}),
    ):
        with pytest.raises(DwellwiseError, match="there is no series"):
            bob.connection.post(path, body | {"lines": 8})


def test_a_scorers_name_means_the_groups_own(facility, ann, bob):
    ids = {group: facility.scorer("cells", group).id for group in ("default", "mito", "synapse")}
    for client, group in ((facility.admin, "default"), (ann, "mito"), (bob, "synapse")):
        assert client.scorer("cells").id == ids[group]
    session = ann.create_session(scorer="cells", slices=3, instrument=external())
    assert session.info().scorer_id == ids["mito"]
    assert facility.admin.session(session.id).change(scorer="cells").scorer_id == ids["mito"]


def test_an_admin_reaches_every_group_but_mixes_none(facility, ann):
    session = facility.admin.session(finished(ann).id)
    made = session.make_specimen().info()
    assert (made.owner, made.group) == ("admin", "mito")
    assert made.id in [each.id for each in ann.specimens()]
    with refused(422, "there is no specimen"):
        facility.admin.create_session(instrument={"driver": "simulated", "specimen": made.id})


def test_namesakes_in_two_groups_share_no_idempotency_key(facility):
    def start(client):
        headers = bearer(client.key) | {"Idempotency-Key": "1"}
        return facility.http.post("/v1/sessions", json=UNIFORM, headers=headers).json()["id"]

    one, other = (facility.member("eve", "operator", group) for group in ("left", "right"))
    assert start(one) == start(one) != start(other)


def test_groups_take_turns_on_a_shared_instrument_unseen(facility, ann, bob):
    sem = facility.instrument("shared")
    first, second = (each.create_session(**bridged("shared")) for each in (ann, bob))
    assert second.questions(wait=0).reason == "another group's session owns shared"
    assert bob.connection.get("/instruments/shared")["queue"] == ["another-group", second.id]
    assert sem.connection.get("/instruments/shared")["queue"] == [first.id, second.id]
    first.cancel()
    assert second.questions(wait=0).questions


def test_a_reserved_instrument_is_hidden_from_other_groups(facility, ann, bob):
    sem = facility.instrument("reserved", "mito")
    facility.admin.revoke_key(sem.me().id)  # which must not open it to all
    assert "reserved" in [each.name for each in ann.instruments()]
    assert "reserved" in [each.name for each in facility.admin.instruments()]
    assert "reserved" not in [each.name for each in bob.instruments()]
    ann.create_session(**bridged("reserved"))
    with refused(422, "has announced an instrument"):
        bob.create_session(**bridged("reserved"))


def test_an_instruments_key_reaches_no_other_session_of_its_group(facility, ann):
    sem, _ = (facility.instrument(name, "mito") for name in ("left", "right"))
    assert sem.session(ann.create_session(**bridged("left")).id).questions().questions
    for settings in (bridged("right"), UNIFORM):
        with refused(404, "there is no session"):
            sem.session(ann.create_session(**settings).id).questions()


def test_the_bridge_runs_on_an_instruments_key_until_that_is_revoked(facility, ann, bob, tmp_path):
    key, diary = facility.admin.create_key("sem", "instrument"), tmp_path / "diary"
    command = [DWELLWISE, "bridge", "tests.instruments.rig:Recorder", "-o", f"diary={diary}"]
    process = subprocess.Popen(
        [*command, "--name", "sem", "--url", facility.url],
        cwd=Path(__file__).parents[2],
        env=environment(tmp_path, DWELLWISE_API_KEY=key.key),
    )
    try:
        eventually(lambda: "sem" in [each.name for each in ann.instruments()])
        sessions = [each.create_session(**bridged("sem"), slices=2) for each in (ann, bob)]
        assert [each.wait().state for each in sessions] == ["finished", "finished"]
        facility.admin.revoke_key(key.id)
        assert process.wait(30) == 1
        assert diary.read_text().splitlines()[-2:] == ["blank", "close"]
    finally:
        process.kill()
        process.wait()
