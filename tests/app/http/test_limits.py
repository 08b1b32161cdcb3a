"""Each limit refuses what is past it, and nothing else."""

import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pytest
import tifffile

from app.http.limits import read_limits
from dwellwise.wire.base import Request
from harness.excess import capped_server
from harness.servers import KEY, bearer
from services.core.errors import InvalidError
from services.files import open_stack
from tests.support.facility import UNIFORM, running_facility
from tests.support.workflow import refused


@pytest.fixture
def limited(tmp_path, monkeypatch, new_database):
    def start(**limits):
        for name, value in limits.items():
            monkeypatch.setenv(f"DWELLWISE_MAX_{name.upper()}", str(value))
        return running_facility(tmp_path / "data", new_database())

    return start


@pytest.mark.skipif(sys.platform != "linux", reason="it caps another process's memory")
def test_a_server_that_is_short_of_memory_refuses_each_excess_for_its_cause(tmp_path):
    from harness.excess import capped_server, excesses

    with capped_server(tmp_path) as http:
        for name, excess in excesses().items():
            reply = excess.send(http)
            assert reply.status_code == excess.status, name
            assert excess.words in reply.json()["detail"], name
        assert http.get("/specimens").json() == http.get("/sessions").json() == []


def test_a_slice_of_over_a_gigabyte_is_refused_unread(facility):
    large = {"name": "large", "slices": 1, "height": 2**14, "width": 2**14}
    path = f"/v1/specimens/{facility.admin.connection.post('/specimens', large)['id']}"
    head = f"PUT {path}/slices/0/image HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {KEY}\r\n"
    with socket.create_connection(("127.0.0.1", facility.http.base_url.port)) as connection:
        connection.sendall(f"{head}Content-Length: {2**31}\r\n\r\n".encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize("compression", ["jpeg", "png", "jpeg2000", "packbits", "lzma"])
@pytest.mark.parametrize("layout", [{"rowsperstrip": 32}, {"tile": (32, 32)}])
def test_an_honest_compressed_tiff_is_still_read(tmp_path, compression, layout):
    ramp = np.add.outer(np.arange(70), np.arange(90)).astype(np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", ramp, compression=compression, **layout)
    np.testing.assert_allclose(open_stack(tmp_path / "a.tif")[0], ramp, atol=3)


def test_a_key_that_asks_too_often_waits_but_its_questions_and_other_keys_do_not(limited, tmp_path):
    with limited(requests_per_minute=60) as facility:
        user = facility.member("user", "operator")
        session = user.create_session(**UNIFORM | {"slices": 10})

        def ask():
            return facility.http.get("/v1/me", headers=bearer(user.key))

        began, served = time.monotonic(), 1
        while (reply := ask()).status_code == 200:
            served += 1
        assert 60 <= served <= 61 + time.monotonic() - began
        assert (reply.status_code, reply.headers["retry-after"]) == (429, "1")
        assert facility.http.get("/v1/me", headers=bearer(KEY)).status_code == 200

        statuses = []
        user.connection._http.event_hooks["response"].append(
            lambda r: statuses.append(r.status_code)
        )
        assert session.answer_all(lambda question: np.ones(question.shape)).state == "finished"
        assert set(statuses) == {200}

        np.save(tmp_path / "a.npy", np.ones((8, 8)))
        while 429 not in statuses:  # the client waits, and sends the whole file again
            while ask().status_code == 200:
                pass
            assert user.upload_file(tmp_path / "a.npy").specimen.images == 1


def test_a_group_has_only_so_many_open_sessions(limited):
    with limited(open_sessions=3) as facility, ThreadPoolExecutor(8) as pool:
        user = facility.member("user", "operator", "mito")

        def start(attempt):
            headers = bearer(user.key) | {"Idempotency-Key": str(attempt)}
            return facility.http.post("/v1/sessions", json=UNIFORM, headers=headers).status_code

        statuses = list(pool.map(start, range(8)))
        assert sorted(statuses) == [201] * 3 + [409] * 5
        assert start(statuses.index(201)) == 201  # a retry is no new session
        session = user.session(user.sessions()[0].id)
        session.pause()
        with refused(409, "3 sessions running or paused"):
            user.create_session(**UNIFORM)
        facility.admin.create_session(**UNIFORM)
        session.cancel()
        user.create_session(**UNIFORM)


def test_a_limit_that_makes_no_sense_is_named(monkeypatch):
    monkeypatch.setenv("DWELLWISE_MAX_OPEN_SESSIONS", "many")
    with pytest.raises(InvalidError, match=r"DWELLWISE_MAX_OPEN_SESSIONS: .* integer"):
        read_limits()


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("[" * 32 + "]" * 32, 422),
        ("[" * 33 + "]" * 33, 400),
        ('{"a":' * 33 + "0" + "}" * 33, 400),
        ('["\\\\",' + "[" * 40, 400),
        ('{"policy": "uniform", "slices": 1, "name": "\\"' + "[{" * 40 + '"}', 201),
    ],
)
def test_json_may_be_nested_32_deep_whatever_its_strings_hold(http, body, status):
    reply = http.post("/v1/sessions", content=body, headers={"Content-Type": "application/json"})
    assert reply.status_code == status, reply.text
    assert ("32 deep" in reply.text) == (status == 400)


def test_every_list_in_a_request_has_a_limit_and_stops_at_its_first_fault():
    def lists(schema):
        if isinstance(schema, dict):
            if schema.get("type") == "list" or "variadic_item_index" in schema:
                yield schema
            schema = list(schema.values())
        for each in schema if isinstance(schema, list) else ():
            yield from lists(each)

    def models(base):
        return [each for model in base.__subclasses__() for each in (model, *models(model))]

    ours = [
        each for each in models(Request) if not each.__module__.startswith("dwellwise.adapters")
    ]
    found = [(model, each) for model in ours for each in lists(model.__pydantic_core_schema__)]

    assert len(found) > 20
    assert [model for model, e in found if not (e.get("max_length") and e.get("fail_fast"))] == []


def test_the_largest_slice_takes_a_mask_and_a_stroke_in_little_memory(tmp_path):
    pixels = np.zeros((16_384, 16_384), np.uint8)
    pixels[5000:6000, 5000:6000] = 255
    png = imagecodecs.png_encode(pixels, level=1)
    with capped_server(tmp_path, 5 * pixels.size) as http:
        made = http.post("/specimens/files?filename=a.png", content=png).json()
        path = f"/specimens/{made['specimen']['id']}"
        assert http.post(f"{path}/masks?filename=a.png", content=png).status_code == 200
    with capped_server(tmp_path, pixels.size // 2) as http:
        assert http.put(f"{path}/paint/0?bottom=1&b=1", content=b"\1").status_code == 204
        assert http.get(f"{path}/slices").json()[0]["target_pixels"] == 10**6 + 1
