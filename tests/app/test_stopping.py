"""What SIGTERM does to the work under way."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import psycopg

from dwellwise import Client, npy
from harness.servers import KEY, ServerProcess, eventually, external
from tests.support.stores import answer_batch, pixels_for, place, raw, serving


def is_listening(url):
    try:
        return httpx.get(f"{url}/healthz", trust_env=False).is_success
    except httpx.TransportError:
        return False


def test_a_stop_finishes_an_answer_and_ends_polls_and_streams(server_process):
    server = server_process
    with Client(server.url, KEY) as client, raw(server.url) as http, ThreadPoolExecutor() as pool:
        scanning, idle = (
            client.create_session(policy="uniform", instrument=external()) for _ in range(2)
        )
        idle.pause()
        (question,) = scanning.questions().questions
        body = npy.dumps(pixels_for(question))
        poll = pool.submit(http.get, f"/v1{idle.path}/questions?wait=300")

        def slowly():
            yield body[:1000]
            time.sleep(0.5)  # for both requests to arrive
            server.process.terminate()
            assert poll.result().json()["state"] == "paused"
            eventually(lambda: not is_listening(server.url))
            time.sleep(3)
            yield body[1000:]

        with http.stream("GET", f"/v1{idle.path}/live") as stream:
            reply = http.put(f"/v1{scanning.path}/questions/1/answer", content=slowly())
            assert b"data:" in stream.read()  # a stream that is cut off raises
        assert reply.status_code == 204
        assert server.process.wait(30) == 0

        server.kill()
        server.start()
        assert scanning.wait().state == "finished"
        np.testing.assert_array_equal(scanning.image(0), pixels_for(question))


def test_a_stopping_replica_warns_its_proxy_and_leaves_its_work_free(tmp_path, postgres):
    database = postgres.new_database()
    server = ServerProcess(tmp_path, DWELLWISE_DATABASE_URL=database, DWELLWISE_DRAIN_S="3")
    server.start()
    try:
        with Client(server.url, KEY) as client, raw(server.url) as http:
            session = client.create_session(policy="uniform", slices=3, instrument=external())
            answer_batch(session)
            with psycopg.connect(database, autocommit=True) as db:
                eventually(lambda: db.execute("SELECT * FROM leases").fetchall())
                server.process.terminate()
                eventually(lambda: "stopping" in http.get("/readyz").text)
                assert answer_batch(session)[0].slice == 1
                assert server.process.wait(30) == 0
                assert db.execute("SELECT * FROM leases").fetchall() == []
    finally:
        server.kill()
    with serving(place(server.data_dir, database)) as other:
        assert other.session(session.id).answer_all(pixels_for).state == "finished"
