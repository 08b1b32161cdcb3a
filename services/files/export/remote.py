"""A session on a server, as a source to export."""

import numpy as np

from dwellwise import Session
from services.core.geometry import Rect
from services.files.export.source import Layer, run_of


class RemoteSource:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.run = run_of(
            session.info(),
            lambda n: any(each.status == "answered" for each in session.history(n)),
            lambda: session.clean_info().slices,
        )

    def read(self, layer: Layer, slice: int, window: Rect) -> np.ndarray:
        read = self._session.planned_scans if layer == "planned" else getattr(self._session, layer)
        return read(slice, **window._asdict())
