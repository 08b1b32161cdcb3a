"""A pooler before PostgreSQL, and S3 stores that are full, strict or plain."""

import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from sqlalchemy import make_url, text

from harness.jobs import acquired
from harness.postgres import PASSWORD, USER, free_port
from harness.servers import external
from services.core.errors import UnavailableError
from services.platform.health import find_fault
from services.platform.storage.s3 import S3Blobs
from tests.support.stores import answer_batch, opened, place, serving
from tests.support.workflow import refused

PGBOUNCER = shutil.which("pgbouncer", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")


@pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed")
def test_a_server_works_behind_pgbouncer(postgres, tmp_path):
    port, direct = free_port(), make_url(postgres.new_database())
    (postgres.folder / "users").write_text(f'"dwellwise" "{PASSWORD}"')
    (postgres.folder / "pooler.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = scram-sha-256\nauth_file = users\ndefault_pool_size = 40\n"
    )
    command = [PGBOUNCER, "pooler.ini"]
    with subprocess.Popen(
        command, cwd=postgres.folder, user=USER, stderr=subprocess.PIPE, text=True
    ) as pooler:
        try:
            assert any("process up" in line for line in pooler.stderr)
            settings = place(tmp_path, direct.set(port=port).render_as_string(False))
            with serving(settings) as client:
                assert acquired(client).info().state == "finished"
            with opened(settings) as store, store.db.write() as db:
                assert db.scalar(text("SHOW idle_in_transaction_session_timeout")) == "8s"
        finally:
            pooler.kill()


class Provider(BaseHTTPRequestHandler):
    """Has no bulk deletion, and refuses writes as it is told to."""

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.server.refusal:
            status, code = self.server.refusal
            return self._reply(status, f"<Error><Code>{code}</Code></Error>".encode())
        self.server.objects[self.path] = body
        return self._reply(200)

    def do_GET(self):
        if "list-type" in self.path:
            return self._reply(200, b"<ListBucketResult></ListBucketResult>")
        return self._reply(200, self.server.objects[self.path])

    def do_DELETE(self):
        del self.server.objects[self.path]
        self._reply(204)

    def _reply(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", '"1"')
        self.send_header("Last-Modified", self.date_time_string())
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def provider(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Provider) as server:
        server.objects, server.refusal = {}, None
        server.settings = place(
            tmp_path,
            s3_endpoint=f"http://127.0.0.1:{server.server_port}",
            **dict.fromkeys(("s3_bucket", "s3_access_key", "s3_secret_key"), "pixels"),
        )
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def test_a_blob_is_deleted_without_the_bulk_call(provider):
    blobs = S3Blobs(provider.settings.location().bucket)
    key = blobs.put("folder", b"pixels")
    assert blobs.get(key) == b"pixels"

    blobs.delete(key)

    assert provider.objects == {}


@pytest.mark.parametrize(
    "refusal",
    [(507, "XMinioStorageFull"), (403, "QuotaExceeded"), (400, "XMinioAdminBucketQuotaExceeded")],
)
def test_a_full_bucket_pauses_a_run_and_the_server_stays_ready(provider, refusal):
    with serving(provider.settings) as client, opened(provider.settings) as store:
        provider.refusal = refusal
        session = client.create_session(policy="uniform", instrument=external())
        with refused(507, "full"):
            answer_batch(session)

        assert "the S3 store is full, or its quota is used up" in session.info().reason
        assert find_fault(store) is None


def test_a_wrong_clock_and_a_wrong_key_are_told_apart(provider):
    blobs = S3Blobs(provider.settings.location().bucket)
    for code, kind, words in (
        ("RequestTimeTooSkewed", UnavailableError, "clock"),
        ("SignatureDoesNotMatch", PermissionError, "refuses this key"),
    ):
        provider.refusal = 403, code
        with pytest.raises(kind, match=words):
            blobs.put("folder", b"pixels")
