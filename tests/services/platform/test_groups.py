"""The ways from one group to another that no route's path shows."""

import subprocess

import numpy as np
import pytest

from dwellwise import DwellwiseError
from harness.servers import DWELLWISE, ROOT, bearer, environment, eventually, external
from tests.support.facility import UNIFORM, bridged, labelled_specimen, uploaded_series
from tests.support.workflow import refused


@pytest.fixture(scope="module")
def user(facility):
    return facility.member("user", "operator", "mito")


@pytest.fixture(scope="module")
def peer(facility):
    return facility.member("peer", "operator", "synapse")


def finished(client, **settings):
    session = client.create_session(**UNIFORM | settings)
    session.answer_all(lambda question: np.random.default_rng(0).random(question.shape))
    return session


def test_lists_and_totals_hold_only_the_groups_own(facility):
    one, other = (facility.member("maker", "operator", group) for group in ("one", "other"))
    session, specimen = finished(one, name="secret"), labelled_specimen(one, "secret")
    scorer, series = facility.scorer("secret", "one"), uploaded_series(one)
    colleague = facility.member("colleague", "viewer", "one")
    assert [each.id for each in colleague.sessions()] == [session.id]
    assert [(each.id, each.owner) for each in colleague.specimens()] == [(specimen, "maker")]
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


def test_a_body_or_a_query_cannot_name_another_groups_things(facility, user, peer):
    specimen, scorer = labelled_specimen(user), facility.scorer("users", "mito")
    session, own_specimen = finished(user), labelled_specimen(peer)
    facility.scorer("peers", "synapse")
    own = peer.create_session(scorer="peers", slices=3, instrument=external())
    for name in (scorer.id, "users"):
        for status, call in (
            (422, lambda name=name: peer.create_session(scorer=name, instrument=external())),
            (422, lambda name=name: peer.forecast(scorer=name)),
            (422, lambda name=name: own.change(scorer=name)),
            (404, lambda name=name: peer.scorer(name)),
        ):
            with refused(status, "there is no scorer"):
                call()
        for path in (
            f"/specimens/{own_specimen}/prediction/0",
            f"/specimens/{own_specimen}/pictures/0/prediction.png",
            f"{finished(peer).path}/slices/0/evidence",
        ):
            with refused(404, r"there is no scorer .*; there are \['peers'\]"):
                peer.connection.get(path, scorer=name)
    with refused(422, "there is no specimen"):
        peer.forecast(scorer="builtin:synthetic", instrument=external(), specimen=specimen)
    with refused(422, "there is no specimen"):
        peer.create_session(
            policy="uniform", instrument={"driver": "simulated", "specimen": specimen}
        )
    with refused(422, "there is no specimen"):
        peer.train("stolen", specimen)
    with refused(422, "there is no session"):
        peer.train("stolen", own_specimen, sessions=[session.id])
    series = uploaded_series(user)
    for path, body in (
        ("/designs", {"series": [series]}),
        ("/kspace", {"instrument": {"series": series}}),
    ):
        with pytest.raises(DwellwiseError, match="there is no series"):
            peer.connection.post(path, body | {"lines": 8})


def test_a_scorers_name_means_the_groups_own(facility, user, peer):
    ids = {group: facility.scorer("cells", group).id for group in ("default", "mito", "synapse")}
    for client, group in ((facility.admin, "default"), (user, "mito"), (peer, "synapse")):
        assert client.scorer("cells").id == ids[group]
    session = user.create_session(scorer="cells", slices=3, instrument=external())
    assert session.info().scorer_id == ids["mito"]
    assert facility.admin.session(session.id).change(scorer="cells").scorer_id == ids["mito"]


def test_an_admin_reaches_every_group_but_mixes_none(facility, user):
    session = facility.admin.session(finished(user).id)
    made = session.make_specimen().info()
    assert (made.owner, made.group) == ("admin", "mito")
    assert made.id in [each.id for each in user.specimens()]
    with refused(422, "there is no specimen"):
        facility.admin.create_session(instrument={"driver": "simulated", "specimen": made.id})


def test_namesakes_in_two_groups_share_no_idempotency_key(facility):
    def start(client):
        headers = bearer(client.key) | {"Idempotency-Key": "1"}
        return facility.http.post("/v1/sessions", json=UNIFORM, headers=headers).json()["id"]

    one, other = (facility.member("namesake", "operator", group) for group in ("left", "right"))
    assert start(one) == start(one) != start(other)


def test_groups_take_turns_on_a_shared_instrument_unseen(facility, user, peer):
    sem = facility.instrument("shared")
    first, second = (each.create_session(**bridged("shared")) for each in (user, peer))
    assert first.id not in second.info().reason
    with refused(409, "another group's session owns shared"):
        second.resume()
    assert peer.connection.get("/instruments/shared")["queue"] == ["another-group", second.id]
    assert sem.connection.get("/instruments/shared")["queue"] == [first.id, second.id]
    first.cancel()
    second.resume()
    assert second.questions().questions


def test_a_reserved_instrument_is_hidden_from_other_groups(facility, user, peer):
    sem = facility.instrument("reserved", "mito")
    facility.admin.revoke_key(sem.me().id)  # which must not open it to all
    assert "reserved" in [each.name for each in user.instruments()]
    assert "reserved" in [each.name for each in facility.admin.instruments()]
    assert "reserved" not in [each.name for each in peer.instruments()]
    user.create_session(**bridged("reserved"))
    with refused(422, "has announced an instrument"):
        peer.create_session(**bridged("reserved"))


def test_an_instruments_key_reaches_no_other_session_of_its_group(facility, user):
    sem, _ = (facility.instrument(name, "mito") for name in ("left", "right"))
    assert sem.session(user.create_session(**bridged("left")).id).questions().questions
    for settings in (bridged("right"), UNIFORM):
        with refused(404, "there is no session"):
            sem.session(user.create_session(**settings).id).questions()


def test_the_bridge_runs_on_an_instruments_key_until_that_is_revoked(
    facility, user, peer, tmp_path
):
    key, diary = facility.admin.create_key("sem", "instrument"), tmp_path / "diary"
    command = [DWELLWISE, "bridge", "tests.support.bridges:Recorder", "-o", f"diary={diary}"]
    process = subprocess.Popen(
        [*command, "--name", "sem", "--url", facility.url],
        cwd=ROOT,
        env=environment(tmp_path, DWELLWISE_API_KEY=key.key),
    )
    try:
        eventually(lambda: "sem" in [each.name for each in user.instruments()])
        for each in (user, peer):
            assert each.create_session(**bridged("sem"), slices=2).wait().state == "finished"
        facility.admin.revoke_key(key.id)
        assert process.wait(30) == 1
        assert diary.read_text().splitlines()[-2:] == ["blank", "close"]
    finally:
        process.kill()
        process.wait()
