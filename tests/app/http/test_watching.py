"""Metrics, request ids, the log and readiness."""

import json
import os
import re
import shutil
import subprocess
import sys

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from dwellwise import Client
from harness.postgres import PASSWORD
from harness.servers import KEY, ServerProcess, environment, eventually, external
from tests.support.stores import answer_batch, place, raw, serving


def scrape(http):
    families = text_string_to_metric_families(http.get("/v1/metrics").raise_for_status().text)
    samples = (sample for family in families for sample in family.samples)
    return {(s.name.removeprefix("dwellwise_"), *s.labels.values()): s.value for s in samples}


def test_metrics_follow_a_session(tmp_path, new_database):
    with serving(place(tmp_path, new_database())) as client, raw(client.url) as http:
        before = scrape(http)
        session = client.create_session(policy="uniform", slices=3, instrument=external())
        answer_batch(session)
        answer_batch(session)
        session.pause()
        session.questions(wait=0.2)
        after = scrape(http)

    def rise(*key):
        return after[key] - before.get(key, 0)

    answers = "PUT", "/v1/sessions/{id}/questions/{question}/answer"
    assert rise("requests_total", *answers, "204") == rise("request_seconds_count", *answers) == 2
    assert rise("answer_bytes_count") == 2
    assert rise("answer_bytes_sum") == 2 * (96 * 128 + 128)
    assert rise("instrument_wait_seconds_count") == 2  # a pause is not the server's doing
    assert (after["sessions", "paused"], after["sessions", "running"]) == (1, 0)
    assert (after["jobs", "queued"], after["ready",]) == (0, 1)
    assert after["free_bytes",] == pytest.approx(shutil.disk_usage(tmp_path).free, rel=0.5)


def test_routes_are_labelled_by_their_templates_and_by_nothing_else(http):
    templates = http.get("/openapi.json").json()["paths"]
    for template in templates:
        http.get(re.sub(r"\{.*?\}", "xyzzy", template))
    for path in ("/xyzzy", "/v1/xyzzy", "/assets/xyzzy", "/downloads/xyzzy"):
        http.get(path)
    http.request("PROPFIND", "/healthz")
    labels = [key[1:] for key in scrape(http) if key[0] == "requests_total"]
    assert {route for _, route, _ in labels} >= {t for t in templates if "get" in templates[t]}
    assert not re.search("xyzzy|PROPFIND", str(labels))


@pytest.mark.parametrize(
    ("given", "is_kept"), [("Root=1-6789:a_b.c", True), ('a" b', False), ("a" * 129, False)]
)
def test_every_reply_has_a_request_id(url, given, is_kept):
    with httpx.Client(base_url=url, headers={"X-Request-ID": given}, trust_env=False) as anyone:
        paths = ("/healthz", "/v1/sessions", "/nowhere")
        ids = {anyone.get(path).headers["x-request-id"] for path in paths}
    assert ids == {given} if is_kept else len(ids - {given}) == 3


def test_the_log_ties_a_crash_to_its_request_and_keeps_secrets(tmp_path, capfd):
    server = ServerProcess(tmp_path, DWELLWISE_API_KEY="")
    server.start()
    key = (server.data_dir / "api-key").read_text()
    try:
        with Client(server.url) as client, raw(server.url) as http:
            http.headers["Authorization"] = f"Bearer {key}"
            session = client.create_session(policy="uniform", slices=2, instrument=external())
            answer_batch(session)
            session.questions()
            blob = next(server.data_dir.glob("blobs/sessions/**/*.zst"))
            blob.unlink()
            blob.mkdir()  # which nothing expects
            path = f"/v1{session.path}/questions/1/answer"
            assert http.get(path, headers={"X-Request-ID": "mine"}).status_code == 500
            code = http.post("/v1/sign-in-links").json()["link"].split("=")[-1]
            token = http.post("/v1/sign-in", headers={"Authorization": f"Bearer {code}"})
            http.get(f"/v1/sessions/{key}", params={"key": key}, headers={"X-Request-ID": key})
            http.get(f"/downloads/{code}", headers={"X-Request-ID": code})
            http.get("/v1/sessions/a%0A%7B%22event%22:%22forged%22%7D")
        server.process.terminate()
        assert server.process.wait(30) == 0
        text = capfd.readouterr().err
        assert (
            server.process.stdout.read()
            == f"Dashboard: {server.url} (`dwellwise keys link` signs you in)\n"
        )
    finally:
        server.kill()
    assert not [secret for secret in (key, code, token.json()["token"]) if secret in text]
    lines = [json.loads(line) for line in text.splitlines()]
    assert "forged" not in [line["event"] for line in lines]
    assert "PUT" not in [line.get("method") for line in lines]  # answers are routine
    (crash,) = (line for line in lines if line["level"] == "error")
    assert (crash["request_id"], crash["status"], crash["session"]) == ("mine", 500, session.id)
    assert crash["who"] == "admin"
    assert "IsADirectoryError" in crash["exception"]


def logging_script(body):
    start = "import logging; from services.platform import logs; logs.start()"
    return [sys.executable, "-c", f"{start}; log = logging.getLogger('services.x')\n{body}"]


def test_a_terminal_gets_warnings_alone_as_harmless_text(tmp_path):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    script = logging_script(
        r"""
log.info("chatter")
log.warning("%s", "a\n2027 [error] forged\x1b[2J postgresql://me:hunter2@db/x")
try: raise OSError("b\r\n2027 [error] forged s3-secret")
except OSError: log.exception("trouble")
"""
    )
    variables = environment(tmp_path, DWELLWISE_S3_SECRET_KEY="s3-secret")
    subprocess.run(script, env=variables, stderr=theirs, check=True)
    text = os.read(ours, 2**16).decode()
    os.close(ours), os.close(theirs)
    assert len([line for line in text.splitlines() if line[0].isdigit()]) == 2
    assert "me:***@db" in text
    assert "OSError: b" in text
    assert not re.search("chatter|\x1b|hunter2|s3-secret", text)


def test_a_log_that_nobody_reads_holds_nothing_up():
    script = logging_script(
        "for _ in range(logs.BACKLOG + 2000): log.warning('x' * 100)\n"
        "print(logs.meters.LOST_LINES.collect()[0].samples[0].value)"
    )
    with subprocess.Popen(script, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.wait(60) == 0
        assert float(process.stdout.read()) > 0


def readiness(url):
    reply = httpx.get(f"{url}/readyz", trust_env=False, timeout=30)
    return reply.status_code, reply.json().get("detail")


def test_readiness_follows_the_blob_store(tmp_path):
    with serving(place(tmp_path)) as client:
        assert readiness(client.url) == (200, None)
        blobs = tmp_path / "blobs"
        blobs.rename(tmp_path / "away")
        blobs.touch()
        eventually(lambda: readiness(client.url) == (503, "the blob store does not work"))
        blobs.unlink()
        (tmp_path / "away").rename(blobs)
        eventually(lambda: readiness(client.url) == (200, None))


def test_readiness_follows_the_database(tmp_path, postgres, capfd):
    server = ServerProcess(tmp_path, DWELLWISE_DATABASE_URL=postgres.new_database())
    server.start()
    try:
        assert readiness(server.url) == (200, None)
        postgres.kill()
        try:
            eventually(lambda: readiness(server.url) == (503, "the database does not work"))
            with raw(server.url) as http:
                assert http.get("/healthz").status_code == 200
                assert scrape(http)["ready",] == 0
        finally:
            postgres.start()
        eventually(lambda: readiness(server.url) == (200, None))
    finally:
        server.kill()
    text = capfd.readouterr().err
    assert "the database does not work" in text
    assert PASSWORD not in text
    assert KEY not in text
