"""Keys, a browser's passes, and the record."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest
from sqlalchemy import select

from harness.jobs import acquired, begin_export, ended
from harness.servers import KEY, bearer
from models import Base
from models.base import now
from services.platform.access.keyring import ADMIN, TOKEN, UNUSED_LINK, USED_LINK, Keyring
from tests.support.facility import UNIFORM
from tests.support.workflow import refused


def code_of(link):
    return link.partition("=")[2]


def sign_in(facility, secret):
    return facility.http.post("/v1/sign-in", headers=bearer(secret))


def browser_of(facility, client):
    return facility.client(sign_in(facility, code_of(client.sign_in_link())).json()["token"])


def test_no_secret_is_stored_or_listed(facility):
    person = facility.member("user", "operator", "mito")
    secrets = [KEY, person.key, browser_of(facility, person).key, code_of(person.sign_in_link())]
    with facility.store.db.read() as db:
        stored = [db.execute(select(table)).all() for table in Base.metadata.tables.values()]
    everything = repr([[tuple(row) for row in rows] for rows in stored] + facility.admin.keys())
    assert person.me().id in everything
    assert not any(secret in everything for secret in secrets)


@pytest.mark.parametrize(
    ("name", "role", "words"),
    [
        ("admin", "viewer", "server's own"),
        ("my sem", "instrument", "letters"),
        ("x", "god", "role"),
    ],
)
def test_a_key_that_could_not_work_is_refused(facility, name, role, words):
    with refused(422, words):
        facility.admin.create_key(name, role)


def test_a_browser_has_its_keys_rights_and_ends_with_it(facility):
    viewer = facility.member("viewer", "viewer", "mito")
    browser, code = browser_of(facility, viewer), code_of(viewer.sign_in_link())
    assert browser_of(facility, browser).me() == browser.me() == viewer.me()
    with refused(403, "the key's is viewer"):
        browser.create_session()
    assert sign_in(facility, code).status_code == 200
    with refused(401, "valid key"):  # a code is good for signing in alone
        facility.client(code).me()

    assert facility.admin.revoke_key(viewer.me().id).revoked_at
    for client in (viewer, browser):
        with refused(401, "valid key"):
            client.me()
    assert sign_in(facility, code).status_code == 401


def test_signing_out_ends_one_browser_alone(facility):
    leaving, staying = (browser_of(facility, facility.admin) for _ in range(2))
    leaving.connection.request("DELETE", "/sign-in")
    with refused(401, "valid key"):
        leaving.me()
    assert staying.me() == ADMIN


def test_passes_expire_and_end_with_a_change_of_the_servers_key(facility):
    start = at = now()
    keyring, second = Keyring(facility.store, KEY, lambda: at), timedelta(seconds=1)
    used, unused, forgotten = (code_of(keyring.new_link()) for _ in range(3))
    token = keyring.new_token(ADMIN)
    changed = Keyring(facility.store, "another key")
    assert not changed.redeem(used)
    assert not changed.holder(token)
    assert keyring.redeem(used) == ADMIN
    at = start + USED_LINK - second
    assert keyring.redeem(used)
    at = start + USED_LINK + second
    assert not keyring.redeem(used)
    assert keyring.redeem(unused)
    at = start + UNUSED_LINK + second
    assert not keyring.redeem(forgotten)
    assert keyring.holder(token) == ADMIN
    at = start + TOKEN + second
    assert not keyring.holder(token)


def test_a_revocation_elsewhere_ends_streams_and_polls_here(facility):
    """A second keyring on the same database is all that another replica has."""
    session = facility.admin.create_session(**UNIFORM)
    session.pause()
    viewer, elsewhere = facility.member("watcher", "viewer"), Keyring(facility.store, KEY)
    assert sign_in(facility, code_of(elsewhere.new_link(viewer.me()))).status_code == 200
    route = f"/v1{session.path}/live"
    with (
        ThreadPoolExecutor() as pool,
        facility.http.stream("GET", route, headers=bearer(viewer.key)) as reply,
    ):
        poll = pool.submit(viewer.session(session.id).questions, 30)
        states = (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:"))
        assert next(states)["session"]["state"] == "paused"
        elsewhere.revoke(viewer.me().id)
        session.resume()
        assert list(states) == []
        with refused(401, "valid key"):
            poll.result()


def test_the_record_says_who_started_changed_and_deleted_what(facility):
    user, peer = (facility.member(name, "operator", "lab") for name in ("user", "peer"))
    session = user.create_session(**UNIFORM)
    (question,) = session.questions().questions
    session.answer(question, np.zeros(question.shape))
    peer.session(session.id).extend(5)
    with refused(409, "cancel it"):
        session.delete()
    facility.admin.session(session.id).cancel()
    session.delete()
    specimen = user.upload_specimen("stack", np.zeros((20, 4, 4)))

    record = facility.member("viewer", "viewer", "lab").actions()[::-1]
    assert [(each.who, each.action, each.subject) for each in record] == [
        ("user", "create_session", session.id),
        ("peer", "extend_session", session.id),
        ("admin", "cancel_session", session.id),
        ("user", "delete_session", session.id),
        ("user", "create_specimen", specimen.id),
        ("user", "upload_plane", specimen.id),
    ]
    assert (json.loads(record[1].request), record[1].key_id) == ({"slices": 5}, peer.me().id)
    assert user.actions(who="user", subject=session.id, before=record[3].id) == record[:1]

    (made,) = facility.admin.actions(subject=user.me().id)
    assert (made.who, made.action) == ("admin", "create_key")
    assert not facility.member("outsider", "viewer").actions(subject=user.me().id)


def test_the_commands_make_list_and_revoke_a_key(cli, http):
    made = cli("keys", "create", "Zoë", "--role", "operator", "--group", "Müller lab")
    holder = http.get("/v1/me", headers=bearer(made.stdout.strip())).json()
    assert (holder["name"], holder["group"]) == ("Zoë", "Müller lab")
    assert "Revoked the operator key of Zoë" in cli("keys", "revoke", holder["id"]).stdout
    listed = {each["id"]: each for each in json.loads(cli("keys", "list", "--json").stdout)}
    assert listed[holder["id"]]["revoked_at"]
    _, *rows = cli("keys", "record", "--subject", holder["id"]).stdout.splitlines()
    assert [row.split()[3:5] for row in rows] == [["admin", "revoke_key"], ["admin", "create_key"]]
    assert cli("keys", "me").stdout.split() == [
        "name",
        "admin",
        "role",
        "admin",
        "group",
        "default",
    ]


def test_a_download_link_ends_with_the_key_that_asked_for_it(facility):
    session, leaver = acquired(facility.admin), facility.member("leaver", "viewer")
    export = ended(leaver, begin_export(leaver, session)).id
    theirs, ours = (c.connection.get(f"/exports/{export}")["url"] for c in (leaver, facility.admin))
    assert facility.http.get(theirs).status_code == 200

    facility.admin.revoke_key(key_id := leaver.me().id)

    links = theirs, theirs.replace(key_id, ""), ours
    assert [facility.http.get(link).status_code for link in links] == [404, 404, 200]
