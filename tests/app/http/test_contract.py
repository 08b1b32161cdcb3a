"""The plain contract, as a script with an HTTP library sees it."""

import io
import pickle
import re
import socket
import threading
import time

import httpx
import numpy as np
import pytest

from dwellwise import npy
from harness.servers import KEY, external

UNIFORM = {"policy": "uniform", "slices": 2, "instrument": external(8, 12)}
PIXELS = np.arange(96, dtype=np.float32).reshape(8, 12)


@pytest.fixture
def session(http):
    reply = http.post("/v1/sessions", json=UNIFORM)
    assert reply.status_code == 201
    return f"/v1/sessions/{reply.json()['id']}"


def put(http, session, body, question=1):
    content = npy.dumps(body) if isinstance(body, np.ndarray) else body
    headers = {"Content-Type": "application/x-npy"}
    return http.put(f"{session}/questions/{question}/answer", content=content, headers=headers)


def poll(http, session, wait=10):
    return http.get(f"{session}/questions", params={"wait": wait}).json()


def assert_problem(reply, status, cause):
    assert reply.status_code == status
    assert reply.headers["content-type"] == "application/problem+json"
    assert reply.json()["status"] == status
    assert cause in reply.json()["detail"]


def test_health_and_the_api_page_need_neither_key_nor_internet(url):
    with httpx.Client(base_url=url, trust_env=False) as anyone:
        assert anyone.get("/healthz").status_code == 200
        links = re.findall(r'(?:src|href)="([^"]+)"', anyone.get("/docs").text)
        assert len(links) >= 2
        for link in links:
            assert link.startswith("/")
            assert anyone.get(link).status_code == 200


def test_the_same_question_stands_until_it_is_answered(http, session):
    question = {"id": 1, "slice": 0, "top": 0, "bottom": 8, "a": 0, "b": 12, "scans": 600}
    for _ in range(2):
        (asked,) = poll(http, session, wait=0)["questions"]
        assert asked.items() >= (question | {"k": 1, "mask": None}).items()
    assert put(http, session, PIXELS).is_success
    assert [each["slice"] for each in poll(http, session)["questions"]] == [1]


@pytest.mark.parametrize("dtype", ["u1", "i2", ">u2", "u8", "f2", "f4", ">f8", "g"])
@pytest.mark.parametrize("order", "CF")
def test_an_answer_of_any_number_type_is_kept_as_received(http, session, dtype, order):
    body = npy.dumps(PIXELS.astype(dtype, order=order))
    assert put(http, session, body).is_success
    assert http.get(f"{session}/questions/1/answer").content == body
    image = http.get(f"{session}/slices/0/image", params={"format": "npy"})
    np.testing.assert_array_equal(npy.loads(image.content), PIXELS)


def test_an_answer_can_be_repeated_but_not_changed_even_after_the_end(http, session):
    put(http, session, PIXELS)
    poll(http, session)
    put(http, session, PIXELS[::-1], question=2)
    assert poll(http, session)["state"] == "finished"

    assert put(http, session, PIXELS.astype(np.uint8)).is_success
    assert_problem(put(http, session, PIXELS + 1), 409, "other values")
    assert (npy.loads(http.get(f"{session}/slices/0/scans").content) == 600).all()


def test_racing_answers_leave_exactly_one(url, http, session):
    statuses = {}

    def send(value):
        with httpx.Client(base_url=url, headers=http.headers, trust_env=False) as own:
            statuses[value] = put(own, session, PIXELS + value).status_code

    threads = [threading.Thread(target=send, args=(value,)) for value in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert sorted(statuses.values()) == [204] + [409] * 5
    stored = npy.loads(http.get(f"{session}/slices/0/image").content)
    np.testing.assert_array_equal(stored, PIXELS + min(statuses, key=statuses.get))
    assert http.get(session).json()["usage"]["questions"] == 1


def saved(array, **options):
    buffer = io.BytesIO()
    np.save(buffer, array, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (saved(PIXELS.T), "shape (12, 8)"),
        (saved(PIXELS[None]), "shape (1, 8, 12)"),
        (saved(np.where(PIXELS == 5, np.nan, PIXELS)), "NaN"),
        (saved(np.where(PIXELS == 5, -np.inf, PIXELS)), "infinite"),
        (saved(PIXELS.astype(float) * 1e300), "beyond"),
        (saved(PIXELS.astype(object), allow_pickle=True), "pickled"),
        (pickle.dumps(PIXELS), "not a .npy"),
        (saved(PIXELS)[:-3], "truncated"),
        (saved(PIXELS)[:40], "not a .npy"),
        (saved(PIXELS) + b"more", "trailing"),
        (saved(PIXELS.astype(complex)), "complex"),
        (saved(PIXELS.astype(str).astype("U2")), "dtype"),
        (b"", "not a .npy"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_answer_is_refused_by_cause_and_changes_nothing(http, session, body, cause):
    before = poll(http, session), http.get(session).json()
    assert_problem(put(http, session, body), 422, cause)
    assert (poll(http, session), http.get(session).json()) == before
    assert put(http, session, PIXELS).is_success


@pytest.mark.parametrize(
    ("method", "path"), [("PUT", "{}/questions/1/answer"), ("POST", "/v1/sessions")]
)
def test_an_oversized_body_is_refused_before_it_is_sent(url, session, method, path):
    head = f"{method} {path.format(session)} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\n"
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=20) as connection:
        connection.sendall(f"{head}Content-Length: {10**10}\r\n\r\n".encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_an_oversized_body_of_unstated_length_is_cut_off(http, session):
    assert_problem(put(http, session, iter([b"x" * 2**16] * 3)), 413, "bytes")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"polcy": "uniform"}, "polcy: unknown field"),
        ({"instrument": external(colour="red")}, "colour: unknown field"),
        ({"instrument": external(width=0)}, "width"),
        ({"instrument": external(width=10**6)}, "width"),
        ({"instrument": {"driver": "os.system"}}, "driver"),
        ({"instrument": {"driver": "simulated", "specimen": "../x"}}, "no specimen '../x'"),
        ({"instrument": external()}, "needs a scorer"),
        ({"scorer": "nobody"}, "no scorer 'nobody'"),
        ({"policy": "uniform", "trial": True}, "targeted policy only"),
        ({"background_scans": 601}, "above full_scans"),
        ({"never": [{"top": 0, "bottom": 9999, "a": 0, "b": 8}]}, "outside the frame"),
        ({"time_budget_h": 1e-6}, "too short"),
        ({"slices": 0}, "slices"),
    ],
)
def test_a_bad_session_request_is_refused_by_cause(http, body, cause):
    before = http.get("/v1/sessions", params={"limit": 1}).json()
    assert_problem(http.post("/v1/sessions", json=body), 422, cause)
    after = http.get("/v1/sessions", params={"limit": 1}).json()
    assert [each["id"] for each in after] == [each["id"] for each in before]


def test_what_does_not_exist_is_named(http, session):
    assert_problem(http.get("/v1/sessions/nope/questions"), 404, "no session 'nope'")
    assert_problem(put(http, session, PIXELS, question=7), 404, "no question 7")
    assert_problem(http.get(f"{session}/slices/1/image"), 404, "not 1")
    assert_problem(http.get(f"{session}/slices/0/image", params={"b": 13}), 422, "outside")
    assert_problem(http.get("/v1/nothing"), 404, "Not Found")


def test_an_idempotency_key_makes_one_session(http):
    def create(body):
        return http.post("/v1/sessions", json=body, headers={"Idempotency-Key": "once"})

    assert create(UNIFORM).json()["id"] == create(UNIFORM).json()["id"]
    assert_problem(create(UNIFORM | {"slices": 3}), 409, "Idempotency-Key")


def test_a_paused_session_waits_keeps_its_answer_and_resumes(http, session):
    http.post(f"{session}/pause")
    start = time.monotonic()
    paused = {"state": "paused", "reason": "paused on request", "questions": []}
    assert poll(http, session, wait=0.3).items() >= paused.items()
    assert time.monotonic() - start >= 0.29
    assert put(http, session, PIXELS).is_success

    http.post(f"{session}/resume")
    assert [each["slice"] for each in poll(http, session)["questions"]] == [1]
    kinds = [event["kind"] for event in http.get(f"{session}/events").json()]
    assert kinds == ["paused", "running"]


def test_a_cancelled_session_keeps_a_late_answer_until_it_is_deleted(http, session):
    assert_problem(http.delete(session), 409, "cancel it")
    http.post(f"{session}/cancel")
    assert put(http, session, PIXELS).is_success
    assert poll(http, session)["state"] == "cancelled"
    assert_problem(http.post(f"{session}/resume"), 409, "already cancelled")
    window = http.get(f"{session}/slices/0/image", params={"top": 2, "bottom": 5, "a": 3})
    np.testing.assert_array_equal(npy.loads(window.content), PIXELS[2:5, 3:])
    cancelled = http.get("/v1/sessions", params={"state": "cancelled"}).json()
    assert session.endswith(cancelled[0]["id"])

    assert http.delete(session).status_code == 204
    assert http.get(session).status_code == 404
