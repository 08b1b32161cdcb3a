"""Schemathesis over the whole API: no 5xx, and no reply that breaks the schema.

`FUZZ="--phases coverage,fuzzing -n 100 --seed 2" pytest --timeout 0 THIS_FILE` looks for longer.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from dwellwise import npy
from harness.servers import KEY, bearer, environment
from tests.support.facility import UNIFORM, bridged, labelled_specimen, uploaded_series

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)
TISSUE = {"driver": "simulated", "width": 256, "height": 256}
QUICK = "--phases fuzzing -n 6 --seed 1"


@pytest.fixture(scope="module")
def stock(facility):
    """Ids for each first part of a path, and spare ones for the routes that end things."""
    admin, post = facility.admin, facility.admin.connection.post
    facility.instrument("sem")
    scanned = [
        admin.create_session(policy=policy, slices=2, instrument=TISSUE)
        for policy in ("targeted", "interval", "uniform")
    ]
    assert {each.wait().state for each in scanned} == {"finished"}
    waiting = [admin.create_session(**UNIFORM), admin.create_session(**bridged("sem"), slices=3)]
    channel = {"kind": "binary", "false_positive": 0.1, "false_negative": 0.1}
    search = {"types": [{"cost": 1, "channel": channel}], "positions": 16}
    scorers = [facility.scorer(name, "default") for name in ("mito", "spare")]
    export = post(f"{scanned[0].path}/exports", {"format": "ome.tif"})["id"]
    series = [uploaded_series(admin) for _ in range(2)]
    design = post("/designs", {"series": series[:1], "lines": 8})["id"]
    scanner = {"driver": "external", "height": 16, "width": 16}
    scan = post("/kspace", {"lines": 12, "instrument": scanner})
    centre = np.random.default_rng(0).random((len(scan["question"]["lines"]), 16)) + 1j
    admin.connection.put_array(f"/kspace/{scan['id']}/questions/1/answer", centre)
    return {
        "series": series[:1],
        "spare series": series[1:],
        "designs": [design],
        "kspace": [scan["id"]],
        "sessions": [each.id for each in (*scanned, *waiting)],
        "spare sessions": [admin.create_session(**UNIFORM).id for _ in range(2)],
        "localisations": [post("/localisations", search)["id"]],
        "specimens": [labelled_specimen(admin)],
        "spare specimens": [labelled_specimen(admin)],
        "scorers": [scorers[0].id],
        "spare scorers": [scorers[1].id],
        "jobs": [export, scorers[0].job_id],
        "spare jobs": [scorers[0].job_id],
        "exports": [export],
        "instruments": ["sem"],
        "keys": [admin.create_key("spare", "viewer").id],
    }


@pytest.mark.parametrize("huge", [2**70, -(2**70)])
def test_fields_without_bounds_take_any_number(facility, stock, huge):
    """Schemathesis seldom gets the rest of these requests right."""
    session, specimen = (f"/v1/{each}/{stock[each][0]}" for each in ("sessions", "specimens"))
    labels = {"name": "huge", "specimen": stock["specimens"][0]}
    mask = {"content": npy.dumps(np.eye(64)), "params": {"filename": "a.npy", "target": huge}}
    requests = [
        ("POST", "/v1/forecasts", {"json": {"full_slice_every": huge, "instrument": TISSUE}}),
        ("POST", f"{session}/specimen", {"json": {"slices": [huge]}}),
        ("POST", "/v1/scorers", {"json": labels | {"target_labels": [huge]}}),
        ("POST", f"{specimen}/masks", mask),
    ]
    for path in (f"{session}/slices/0/evidence", f"{session}/slices/0/dose", f"{specimen}/paint/0"):
        requests += [("GET", path, {"params": {edge: huge}}) for edge in ("top", "bottom")]
    for method, path, options in requests:
        reply = facility.http.request(method, path, headers=bearer(KEY), **options)
        assert reply.status_code in (200, 422), (path, reply.text)


@pytest.mark.parametrize("path", ["sessions/%00", "scorers/a%0A", "overview?q=%00"])
def test_a_control_character_reaches_no_database(facility, path):
    reply = facility.http.get(f"/v1/{path}", headers=bearer(KEY))
    assert (reply.status_code, "control character" in reply.text) == (422, True)


def test_schemathesis_finds_no_fault(facility, stock, tmp_path):
    real = stock | {"url": facility.url, "headers": bearer(KEY)}
    (tmp_path / "real.json").write_text(json.dumps(real))
    (tmp_path / "schemathesis.toml").write_text("max-stream-events = 1\n")
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{facility.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {KEY}", "--checks", ",".join(CHECKS)),
        *("--no-shrink", "--continue-on-failure", "--request-timeout", "60"),
        *("--suppress-health-check", "all", "--warnings", "off"),
        *os.environ.get("FUZZ", QUICK).split(),
    ]
    variables = {"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("hooks.py"))}
    variables |= {"FUZZ_FOLDER": str(tmp_path), "no_proxy": "127.0.0.1"}
    run = subprocess.run(
        command,
        cwd=tmp_path,
        env=environment(tmp_path, **variables),
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr

    replies = [line.rsplit(maxsplit=1) for line in (tmp_path / "statuses").read_text().splitlines()]
    paths = facility.http.get("/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert {route for route, _ in replies} == routes
    never_served = routes - {route for route, status in replies if status < "300"}
    assert len(never_served) < len(routes) / 3, sorted(never_served)
