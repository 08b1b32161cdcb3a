"""HTTP to a server: the key, safe retries, and errors that carry the server's message."""

import io
import os
import ssl
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from dwellwise import local, npy

DEFAULT_URL = "http://127.0.0.1:8000"
RETRY_DELAYS_S = (0.1, 0.5, 1.5)
MOST_THROTTLED_S = 120
AWAY = (502, 503, 504)  # from a proxy without a replica, or a replica without its storage


class DwellwiseError(Exception):
    """The server refused a request (`status` says how), or could not be reached (`None`)."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class UnreachableError(DwellwiseError):
    """There is no key for the server, or no reply even after the retries that were safe."""


class Connection:
    def __init__(self, url: str | None, key: str | None, ca_file: Path | None) -> None:
        try:
            address = httpx.URL(url or os.environ.get("DWELLWISE_URL") or DEFAULT_URL)
        except httpx.InvalidURL as error:
            raise UnreachableError(f"the server's URL is not valid: {error}") from error
        is_local = address.host in ("127.0.0.1", "localhost", "::1")
        key = key or os.environ.get("DWELLWISE_API_KEY")
        if not key and is_local and address.port and local.key_file(address.port).exists():
            key = local.key_file(address.port).read_text()
        if not key:
            raise UnreachableError(
                f"no key for {address}: start `dwellwise serve` here, or set DWELLWISE_API_KEY"
            )
        self.url = str(address).rstrip("/")
        self._http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {key.strip()}"},
            timeout=httpx.Timeout(300, connect=10),
            verify=ssl.create_default_context(cafile=ca_file),
            trust_env=not is_local,  # a proxy must not see a key that is meant for this machine
        )

    def close(self) -> None:
        self._http.close()

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Send a request under /v1, waiting out a rate limit, which refuses before it acts."""
        give_up_at = time.monotonic() + MOST_THROTTLED_S
        while True:
            reply = self._send(method, path, options)
            wait_s = reply.headers.get("retry-after", "")
            is_throttled = reply.status_code == 429 and wait_s.isdecimal()
            if not is_throttled or time.monotonic() + int(wait_s) > give_up_at:
                break
            time.sleep(max(int(wait_s), 1))
            if isinstance(content := options.get("content"), io.IOBase):
                content.seek(0)
        # httpx's stream points back at its reply, which would keep both bodies until a collection.
        reply.stream = httpx.ByteStream(b"")
        if not reply.is_success:
            is_problem = reply.headers.get("content-type") == "application/problem+json"
            message = reply.json()["detail"] if is_problem else f"{reply.status_code} {reply.text}"
            raise DwellwiseError(message, reply.status_code)
        return reply

    def _send(self, method: str, path: str, options: dict[str, Any]) -> httpx.Response:
        """A request that is safe to repeat is retried on a passing fault."""
        repeatable = method in ("GET", "PUT") or "Idempotency-Key" in options.get("headers", {})
        for delay_s in RETRY_DELAYS_S if repeatable else ():
            with suppress(httpx.TransportError):
                reply = self._http.request(method, f"/v1{path}", **options)
                if reply.status_code not in AWAY:
                    return reply
            time.sleep(delay_s)
        try:
            return self._http.request(method, f"/v1{path}", **options)
        except httpx.TransportError as error:
            raise UnreachableError(f"cannot reach {self._http.base_url}: {error}") from error

    def get(self, path: str, **query: object) -> Any:
        return self.request("GET", path, params=_given(query)).json()

    def post(self, path: str, body: object = None) -> Any:
        return self.request("POST", path, json=body).json()

    def post_file(self, path: str, file: Path, **query: object) -> Any:
        with file.open("rb") as stream:
            params = _given(query) | {"filename": file.name}
            return self.request("POST", path, content=stream, params=params).json()

    def put(self, path: str, body: object) -> None:
        self.request("PUT", path, json=body)

    def get_array(self, path: str, **query: object) -> np.ndarray:
        return npy.loads(self.request("GET", path, params=_given(query)).content)

    def put_array(self, path: str, array: np.ndarray) -> None:
        self.put_npy(path, npy.dumps(array))

    def put_npy(self, path: str, body: bytes, **query: object) -> httpx.Response:
        headers = {"Content-Type": npy.MEDIA_TYPE}
        return self.request("PUT", path, content=body, headers=headers, params=_given(query))


def _given(query: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in query.items() if value is not None}
