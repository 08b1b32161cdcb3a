"""Roles, groups, keys and outages, as a browser meets them."""

import numpy as np
import pytest
from playwright.sync_api import expect

from dwellwise import Client, npy
from harness.servers import KEY, external
from tests.dashboard.screen import HOSTILE, button, menu, settled


def sign_in(page, url, key):
    page.goto(url)
    page.get_by_label("Key").fill(key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Sessions")).to_be_visible()


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


@pytest.fixture
def new_key(http, request):
    """In a group of the test's own."""

    def make(name, role):
        body = {"name": name, "role": role, "group": request.node.name[:30]}
        return http.post("/v1/keys", json=body).raise_for_status().json()

    return make


def test_an_admin_makes_and_revokes_a_key_on_record(signed_in, http):
    page = signed_in
    menu(page, "Keys")
    page.get_by_role("combobox", name="Group").fill("neuro")
    expect(page.get_by_text("This makes a new group")).to_be_visible()
    page.get_by_label("Role", exact=True).select_option("viewer")
    page.get_by_role("textbox", name="Name").fill(HOSTILE)
    page.keyboard.press("Enter")
    key = page.get_by_role("dialog").get_by_label("New key").input_value()
    holder = http.get("/v1/me", headers=bearer(key)).json()
    assert (holder["name"], holder["role"], holder["group"]) == (HOSTILE, "viewer", "neuro")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()

    button(page, f"Revoke the key of {HOSTILE}").click()
    button(page, "Revoke").click()
    expect(page.get_by_role("row", name=HOSTILE)).to_contain_text("Revoked")
    assert http.get("/v1/me", headers=bearer(key)).status_code == 401
    menu(page, "Record of actions")
    expect(page.get_by_role("row").nth(1)).to_contain_text("adminRevoke key")
    page.get_by_label("Who").fill("nobody")
    expect(page.get_by_text("Nothing on record under that name")).to_be_visible()


def test_a_viewer_has_no_controls_and_loses_the_page_with_the_key(
    page, url, http, new_key, complaints
):
    viewer = new_key("vera", "viewer")
    with Client(url, new_key("otto", "operator")["key"]) as client:
        session = client.create_session(name="Otto's", policy="uniform", instrument=external())
        session.pause()
    sign_in(page, url, viewer["key"])
    expect(page.get_by_role("banner")).to_contain_text(f"vera · viewer in {viewer['group']}")
    expect(page.get_by_role("main").get_by_role("link")).to_have_text(["Otto's"])
    for place, role in (("start", "operator"), ("keys", "admin")):
        page.goto(f"{url}/#/{place}")
        expect(page.get_by_text(f"This page needs the {role} role")).to_be_visible()
    page.goto(f"{url}/#/sessions/{session.id}")
    page.get_by_role("tab", name="Record").click()
    expect(page.get_by_role("row").nth(1)).to_contain_text("ottoPause session")
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)

    http.post(f"/v1/keys/{viewer['id']}/revoke")
    http.post(f"/v1/sessions/{session.id}/cancel")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    expect(page.get_by_text("its key was revoked")).to_be_visible()
    complaints[:] = [each for each in complaints if "401" not in each]


def test_signing_out_ends_the_token_and_the_next_person_inherits_nothing(
    page, url, http, new_key, complaints
):
    operator = new_key("olga", "operator")
    slices = np.random.default_rng(0).integers(0, 256, (2, 96, 128), np.uint8)
    for name, key in (("theirs", operator["key"]), ("the admin's", KEY)):
        query = {"filename": "slices.npy", "name": name}
        upload = {"params": query, "content": npy.dumps(slices), "headers": bearer(key)}
        http.post("/v1/specimens/files", **upload).raise_for_status()
    sign_in(page, url, KEY)
    page.get_by_role("link", name="New session").click()
    expect(page.get_by_label("Instrument")).to_contain_text("the admin's")
    expect(page.get_by_label("Instrument")).not_to_contain_text("theirs")
    page.get_by_role("link", name="Samples").click()
    expect(page.get_by_role("row", name="theirs")).to_contain_text(f"olga ({operator['group']})")
    page.get_by_role("link", name="theirs").click()
    expect(page.get_by_text("can train on its samples")).to_be_visible()
    settled(page)

    token = page.evaluate("localStorage['dwellwise-token']")
    with page.expect_response("**/v1/sign-in"):
        menu(page, "Sign out")
    assert http.get("/v1/me", headers=bearer(token)).status_code == 401
    sign_in(page, f"{url}/#/", operator["key"])
    expect(page.get_by_role("banner")).to_contain_text("olga · operator")


@pytest.mark.parametrize("status", [429, 502, 503])
def test_a_passing_outage_keeps_the_page(signed_in, client, complaints, status):
    page, name = signed_in, f"before the {status}"
    session = client.create_session(name=name, policy="uniform", instrument=external())
    page.reload()
    row = page.get_by_role("row", name=name)
    expect(row).to_contain_text("running")

    def refuse(route):
        route.fulfill(status=status, body="<h1>From a proxy</h1>", headers={"Retry-After": "0.1"})

    page.route("**/v1/**", refuse)
    page.evaluate("dispatchEvent(new Event('visibilitychange'))")  # as on a return to the tab
    session.cancel()
    for _ in range(5):  # more than any other error is tried
        page.wait_for_event("response", lambda reply: "overview" in reply.url)
    expect(page.get_by_role("alert")).to_contain_text("The page keeps trying")
    expect(row).to_contain_text("running")
    page.unroute("**/v1/**")
    expect(row).to_contain_text("cancelled")
    expect(page.get_by_role("alert")).to_be_hidden()
    complaints[:] = [each for each in complaints if str(status) not in each]
