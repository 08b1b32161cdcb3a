"""Runs the application under uvicorn."""

import asyncio
import gc
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress

import uvicorn
from fastapi import FastAPI

from app.http.api import create_app
from app.http.observer import Observer
from app.jobs import JOB_KINDS
from app.keys import admin_key, write_private
from app.settings import Settings
from app.wiring import Services
from dwellwise import local
from services.platform import logs

IN_FLIGHT_S = 20  # what a stop allows the requests that are under way


class _Server(uvicorn.Server):
    def __init__(
        self, config: uvicorn.Config, on_listening: Callable[[int], None], app: FastAPI
    ) -> None:
        super().__init__(config)
        self._on_listening, self.state = on_listening, app.state

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_listening(self.servers[0].sockets[0].getsockname()[1])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.state.readiness.stopping = True
        # Any sooner, and clients would ask again and again for as long as we still listen.
        asyncio.get_running_loop().call_later(self.config.timeout_lame_duck, self._end_waits)
        await super().shutdown(sockets)

    def _end_waits(self) -> None:
        self.state.services.signals.close()
        self.state.live.stop()


@contextmanager
def _prepared(settings: Settings, on_listening: Callable[[int], None]) -> Iterator[_Server]:
    services = Services(settings, JOB_KINDS)
    with services.running():
        logs.hide(key := admin_key(settings))
        app = create_app(services, key)
        config = uvicorn.Config(
            Observer(app),
            settings.host,
            settings.port,
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_keep_alive=600,  # a client's connection lies idle for as long as it scans
            timeout_lame_duck=settings.drain_s,
            timeout_graceful_shutdown=IN_FLIGHT_S,
        )
        yield _Server(config, on_listening, app)


def serve(settings: Settings, announce: Callable[[str, Callable[[], str]], None]) -> None:
    """Serve until interrupted. `announce` gets the URL, and what makes a sign-in link."""
    logs.start(settings.log_level)
    sys.setswitchinterval(0.001)  # the beam waits for each claim, and the claim for the GIL
    with ExitStack() as stack:

        def on_listening(port: int) -> None:
            gc.freeze()  # or each full collection would walk the imports, and stall all for 0.2 s
            write_private(local.key_file(port), admin_key(settings))
            stack.callback(local.key_file(port).unlink, missing_ok=True)
            announce(url := settings.url(port), lambda: url + server.state.keyring.new_link())

        server = stack.enter_context(_prepared(settings, on_listening))
        # After its own shutdown, uvicorn raises the signal that it caught again.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            server.run()


@contextmanager
def serving_in_background(settings: Settings) -> Iterator[str]:
    """Serve from a thread of this process, and give the URL."""
    port: Future[int] = Future()
    with _prepared(settings, port.set_result) as server:
        thread = threading.Thread(target=server.run, name="http")
        thread.start()
        try:
            yield settings.url(port.result(timeout=30))
        finally:
            server.should_exit = True
            thread.join()
