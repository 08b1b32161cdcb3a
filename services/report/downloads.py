"""Exports made on the server, in the background, for a browser to fetch."""

import logging
import math
import secrets
import shutil
import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, cast
from zipfile import ZipFile

import numpy as np

from dwellwise import Session
from dwellwise.wire.sessions import QuestionRecord, SessionInfo
from services.acquisition.layers import SliceLayers
from services.errors import ConflictError, NotFoundError
from services.files.export import export
from services.files.export.remote import RemoteSource
from services.files.export.source import Layer
from services.geometry import Rect
from services.service import Service

Format = Literal["ome.tif", "ome.zarr.zip"]

KEPT_S = 3600
SPARE_BYTES = 2**30  # so that an export never makes a session pause for want of room

log = logging.getLogger(__name__)


@dataclass
class Download:
    session: str
    format: Format
    id: str = field(default_factory=lambda: secrets.token_hex(24))
    state: Literal["running", "finished", "failed"] = "running"
    progress: float = 0.0
    error: str | None = None
    expires_at: float = math.inf


class _StoredSource(RemoteSource):
    """Reads the store itself, where its parent would ask a server."""

    def __init__(self, service: Service, id: str) -> None:
        self._service, self._id = service, id
        super().__init__(cast(Session, self))

    def info(self) -> SessionInfo:
        return self._service.sessions.info(self._id)

    def history(self, slice: int) -> list[QuestionRecord]:
        return self._service.exchange.history(self._id, slice, 0, 1000)

    def read(self, layer: Layer, slice: int, window: Rect) -> np.ndarray:
        layers = SliceLayers(self._service.store, self._id, slice)
        return np.concatenate(list(layers.bands(layer, window)))


class Downloads:
    """The files are derived, so they go after an hour or when the server stops."""

    def __init__(self, service: Service) -> None:
        self._service, self._folder = service, service.store.location.data_dir / "downloads"
        self._known: dict[str, Download] = {}
        self._worker = ThreadPoolExecutor(1, "export")
        self._closing = threading.Event()
        shutil.rmtree(self._folder, ignore_errors=True)

    def close(self) -> None:
        self._closing.set()
        self._worker.shutdown(cancel_futures=True)
        shutil.rmtree(self._folder, ignore_errors=True)

    def begin(self, session: str, format: Format) -> Download:
        source, download = _StoredSource(self._service, session), Download(session, format)
        self._known[download.id] = download
        self._worker.submit(self._make, source, download)
        return download

    def find(self, id: str) -> Download:
        download = self._known.get(id)
        if download is None or download.expires_at < time.time():
            raise NotFoundError("there is no such export; each is kept for an hour")
        return download

    def path(self, download: Download) -> Path:
        return self._folder / download.id / f"{download.session}.{download.format}"

    def _make(self, source: _StoredSource, download: Download) -> None:
        def advance(share: float) -> None:
            if self._closing.is_set():
                raise CancelledError
            download.progress = share

        path = self.path(download)
        try:
            self._require_room(source, copies=2 if path.suffix == ".zip" else 1)
            written = path.with_name(path.name.removesuffix(".zip"))
            export(source, written, progress=advance)
            if written != path:
                with ZipFile(path, "w") as archive:  # its chunks are compressed already
                    for file in sorted(each for each in written.rglob("*") if each.is_file()):
                        advance(1)
                        archive.write(file, file.relative_to(path.parent))
                shutil.rmtree(written)
            download.state = "finished"
        except Exception as error:
            if not isinstance(error, ConflictError | CancelledError):
                log.exception("an export of session %s failed", download.session)
            download.state, download.error = "failed", str(error)
            shutil.rmtree(path.parent, ignore_errors=True)
        download.expires_at = time.time() + KEPT_S
        sweeper = threading.Timer(KEPT_S, self._forget, [download])
        sweeper.daemon = True
        sweeper.start()

    def _forget(self, download: Download) -> None:
        del self._known[download.id]
        with suppress(OSError):
            shutil.rmtree(self.path(download).parent)

    def _require_room(self, source: _StoredSource, copies: int) -> None:
        needed = copies * 4 * len(source.run.layers) * math.prod(source.run.shape)
        if self._service.store.blobs.free_bytes() < needed + SPARE_BYTES:
            raise ConflictError(
                f"the server's disk has no room for an export of up to {needed / 1e9:.1f} GB; "
                "run `dwellwise export` on a machine that has"
            )
