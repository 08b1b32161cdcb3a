"""Walks every route of the OpenAPI document, so that a new one is walked too."""

import re

import pytest

from app.http import api
from app.http.access import guarded_router
from harness.servers import KEY, bearer
from tests.support.facility import bridged, labelled_specimen, running_facility, uploaded_series

ROLES = ("viewer", "operator", "instrument", "admin")
OPEN = {"GET /healthz", "GET /readyz"}

# Written apart from `allow`. Otherwise viewers may GET, and operators may do the rest too.
FOR_ADMINS = {
    "GET /v1/keys",
    "POST /v1/keys",
    "POST /v1/keys/{id}/revoke",
    "POST /v1/keys/{id}/reinstate",
    "PUT /v1/instruments/{name}",
}
FOR_VIEWERS = {
    "POST /v1/forecasts",
    "POST /v1/localisations/gains",
    "POST /v1/sessions/{id}/exports",
    "POST /v1/sign-in",
    "DELETE /v1/sign-in",
    "POST /v1/sign-in-links",
}
FOR_INSTRUMENTS = {
    "GET /v1/me",
    "GET /v1/instruments/{name}",
    "PUT /v1/instruments/{name}",
    "GET /v1/sessions/{id}",
    "GET /v1/sessions/{id}/questions",
    "PUT /v1/sessions/{id}/questions/{question}/answer",
    "PUT /v1/sessions/{id}/questions/{question}/claim",
    "PUT /v1/sessions/{id}/questions/{question}/failure",
    "PUT /v1/sessions/{id}/cuts/{slice}",
}


def is_allowed(route, role):
    if role == "instrument":
        return route in FOR_INSTRUMENTS
    if route in FOR_ADMINS:
        return role == "admin"
    return role != "viewer" or route.startswith("GET ") or route in FOR_VIEWERS


@pytest.fixture(scope="module")
def routes(facility):
    paths = facility.http.get("/openapi.json").json()["paths"]
    found = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert found > OPEN | FOR_ADMINS | FOR_VIEWERS | FOR_INSTRUMENTS
    return sorted(found - OPEN)


def send(facility, route, headers, subject):
    """With no body, so that a route which is let in mostly refuses it with 422."""
    method, path = route.split()
    path = re.sub(r"\{.*?\}", subject, path, count=1).replace("{layer}", "image")
    return facility.http.request(method, re.sub(r"\{.*?\}", "0", path), headers=headers)


def test_every_route_refuses_no_key_each_wrong_role_and_another_group(facility, routes):
    ours = {role: facility.member(f"our-{role}", role, "ours") for role in ROLES}
    theirs = {role: facility.member(f"their-{role}", role, "theirs") for role in ROLES[:3]}
    ours["instrument"].connection.put("/instruments/our-instrument", {"width": 8, "height": 8})
    session = ours["operator"].create_session(**bridged("our-instrument"))
    scorer = facility.scorer("ours", "ours")
    subjects = {
        **dict.fromkeys(("sessions", "localisations", "kspace"), session.id),
        **dict.fromkeys(("jobs", "designs", "exports"), scorer.job_id),
        "specimens": labelled_specimen(ours["operator"]),
        "scorers": scorer.id,
        "series": uploaded_series(ours["operator"]),
        "instruments": "our-instrument",
        "keys": ours["viewer"].me().id,
    }
    revoked = facility.admin.create_key("gone", "admin")
    facility.admin.revoke_key(revoked.id)
    recorded = facility.admin.actions()

    for route in routes:
        subject = subjects[route.split("/")[2]] if "{" in route else ""
        for header in ("", "Bearer", "Bearer wrong", f"Basic {KEY}", f"Bearer {revoked.key}"):
            reply = send(facility, route, {"Authorization": header}, subject)
            assert (reply.status_code, reply.json()["status"]) == (401, 401), route
            assert reply.headers["www-authenticate"] == "Bearer"
        for role in ROLES:
            if not is_allowed(route, role):
                reply = send(facility, route, bearer(ours[role].key), subject)
                assert reply.status_code == 403, (route, role)
                assert f"the key's is {role}" in reply.json()["detail"]
            elif subject and role in theirs:
                # Another group's thing looks exactly like one that never was.
                real, unreal = (
                    send(facility, route, bearer(theirs[role].key), each)
                    for each in (subject, "none")
                )
                assert real.status_code in (403, 404), (route, role)
                assert "instrument" in route or real.json()["detail"].endswith(f"{subject!r}")
                assert unreal.status_code in (real.status_code, 422), (route, role)
    assert facility.admin.actions() == recorded
    assert session.info().state == "running"

    for route in routes:
        subject = "our-instrument" if "{name}" in route else "none"
        for role in (each for each in ROLES if is_allowed(route, each)):
            reply = send(facility, route, bearer(ours[role].key), subject)
            assert reply.status_code in (200, 201, 204, 404, 422), (route, role, reply.text)


def test_a_route_that_declares_nothing_is_for_admins_alone(monkeypatch, tmp_path, new_database):
    router = guarded_router()
    router.get("/tomorrow")(lambda: "here")
    monkeypatch.setattr(api, "ROUTERS", (*api.ROUTERS, router))
    with running_facility(tmp_path / "data", new_database()) as facility:
        operator = bearer(facility.member("operator", "operator").key)
        statuses = [
            facility.http.get("/v1/tomorrow", headers=each).status_code
            for each in ({}, operator, bearer(KEY))
        ]
    assert statuses == [401, 403, 200]


def test_a_path_that_is_no_route_needs_a_key_too(facility):
    for path in ("/v1/nowhere", "/v1/sessions/"):
        assert facility.http.get(path).status_code == 401
    assert facility.http.get("/v1/nowhere", headers=bearer(KEY)).status_code == 404
