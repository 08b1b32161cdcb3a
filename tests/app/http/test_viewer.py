"""The routes that only a viewer needs."""

import io
import json
import signal

import httpx
import numpy as np
import pytest
from PIL import Image

from app.http.live import LONGEST_HOLD_S, is_affordable
from dwellwise import Client
from harness.servers import KEY, external


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def rgba(reply):
    assert reply.headers["content-type"] == "image/png", reply.text
    return np.asarray(Image.open(io.BytesIO(reply.content)).convert("RGBA"), int)


def updates(reply):
    return (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:"))


@pytest.fixture(scope="module")
def scanned(url):
    """Rectangles at odd places, over one another."""
    with Client(url, KEY) as client:
        instrument = {"driver": "simulated", "width": 333, "height": 211, "command_overhead_ms": 0}
        session = client.create_session(policy="interval", instrument=instrument, slices=1)
        session.wait()
        yield session


def test_another_site_may_neither_frame_the_page_nor_call_the_api(http):
    policy = http.get("/").headers["content-security-policy"]
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    asking = {"Origin": "http://127.0.0.1:1", "Access-Control-Request-Method": "POST"}
    assert "access-control-allow-origin" not in http.options("/v1/sessions", headers=asking).headers


@pytest.mark.parametrize("step", [1, 2, 3, 8])
def test_a_picture_holds_the_slices_own_pixels(http, scanned, step):
    window = {"top": 7, "bottom": 199, "a": 13, "b": 301}
    query = window | {"step": step, "low": 0, "high": 255}
    grey = rgba(http.get(f"/v1/sessions/{scanned.id}/pictures/0/image.png", params=query))[..., 0]
    cell = 1 if step % 2 else 2
    samples = scanned.image(0, **window)[:: step // cell, :: step // cell]
    means = samples.reshape(len(samples) // cell, cell, -1, cell).mean((1, 3))
    np.testing.assert_allclose(grey, means.clip(0, 255), atol=2)


def test_a_replay_holds_no_later_question(http, scanned):
    survey, second, *_ = scanned.history(0)
    route = f"/v1/sessions/{scanned.id}/pictures/0/dose.png"
    none, one, two = (rgba(http.get(route, params={"until": n})) for n in (0, survey.id, second.id))
    assert not none[..., 3].any()
    expected = np.zeros(one.shape[:2], bool)
    expected[second.top : second.bottom, second.a : second.b] = True
    np.testing.assert_array_equal((one != two).any(2), expected)


def test_a_specimen_is_drawn_at_any_zoom_until_it_is_deleted(http, client):
    ramp = np.tile(np.arange(4096, dtype=np.uint16), (64, 1))
    id = client.upload_specimen("ramp", [ramp]).id
    route = f"/v1/specimens/{id}/pictures/0/image.png"
    whole = rgba(http.get(route))[..., 0]
    assert whole.shape == (16, 1024)
    np.testing.assert_allclose(whole[0], np.linspace(0, 255, 1024), atol=3)
    detail = rgba(http.get(route, params={"a": 3000, "b": 3256, "low": 3000, "high": 3255}))
    np.testing.assert_allclose(detail[0, :, 0], np.arange(256), atol=1)
    assert "raise `step`" in http.get(route, params={"step": 1}).json()["detail"]
    assert http.get(route, params={"b": 5000}).status_code == 422
    client.delete_specimen(id)
    assert http.get(route).status_code == 404


def test_a_stream_goes_on_from_the_last_event(http, client):
    session = client.create_session(policy="uniform", instrument=external())
    session.pause()
    route = f"/v1/sessions/{session.id}/live"
    with http.stream("GET", route, timeout=60) as reply:
        (paused,) = next(updates(reply))["events"]
    session.resume()
    session.cancel()
    with http.stream(
        "GET", route, headers={"Last-Event-ID": str(paused["id"])}, timeout=60
    ) as reply:
        news = next(each for each in updates(reply) if each["events"])
    assert [each["kind"] for each in news["events"]] == ["running", "cancelled"]
    assert http.get("/v1/sessions/none/live").status_code == 404


def test_a_stop_ends_a_stream_in_good_order(server_process):
    with httpx.Client(
        base_url=server_process.url, headers=bearer(KEY), timeout=60, trust_env=False
    ) as http:
        id = http.post("/v1/sessions", json={"policy": "uniform", "instrument": external()}).json()[
            "id"
        ]
        with http.stream("GET", f"/v1/sessions/{id}/live") as reply:
            stream = updates(reply)
            next(stream)
            server_process.process.send_signal(signal.SIGTERM)
            list(stream)  # a stream that the server had to cut off would raise here
    assert server_process.process.wait() == 0


def test_updates_are_held_back_only_while_the_server_is_busy():
    assert is_affordable(elapsed_s=0.3, drawing_s=0.05, working_s=0.02)
    assert not is_affordable(elapsed_s=1, drawing_s=0.05, working_s=1)
    assert is_affordable(elapsed_s=3, drawing_s=0.05, working_s=3)
    assert is_affordable(elapsed_s=LONGEST_HOLD_S, drawing_s=4, working_s=LONGEST_HOLD_S)


def test_the_report_escapes_a_name_and_needs_a_slice(http, client):
    session = client.create_session(name="<script>", policy="uniform", instrument=external())
    assert http.get(f"/v1/sessions/{session.id}/report").status_code == 409
    assert (
        http.post(f"/v1/sessions/{session.id}/exports", json={"format": "ome.tif"}).status_code
        == 409
    )
    session.answer_all(lambda question: np.ones(question.shape))
    report = http.get(f"/v1/sessions/{session.id}/report").text
    assert "&lt;script&gt;" in report
    assert "<script>" not in report
    assert http.get(f"/downloads/{session.id}").status_code == 404
