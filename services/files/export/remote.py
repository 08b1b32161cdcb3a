"""A session on a server, as a source to export."""

import numpy as np

from dwellwise import Session
from dwellwise.wire.sessions import ENDED, SessionInfo
from services.errors import ConflictError, InvalidError
from services.files.export.source import Layer, Run
from services.geometry import Rect


class RemoteSource:
    """The slices that can no longer change, as of when it is made."""

    def __init__(self, session: Session) -> None:
        self._session, info = session, session.info()
        if info.kind != "image":
            raise InvalidError(f"session {info.id} is of kind {info.kind!r}, and has no slices")
        cut_short = self._ended_within_a_slice(info)
        if not (slices := info.slices_done + cut_short):
            raise ConflictError(f"session {info.id} is {info.state}, and has no slice to export")
        settings, instrument = info.settings, info.settings["instrument"]
        pixel_nm = instrument["pixel_size_nm"]
        has_posterior = settings["policy"] != "uniform"
        self.run = Run(
            name=info.name or info.id,
            shape=(slices, instrument["height"], instrument["width"]),
            voxel_nm=(settings["slice_thickness_nm"], pixel_nm, pixel_nm),
            layers=("image", "scans", "posterior") if has_posterior else ("image", "scans"),
            record=info.model_dump(mode="json") | {"last_slice_is_partial": cut_short},
        )

    def read(self, layer: Layer, slice: int, window: Rect) -> np.ndarray:
        return getattr(self._session, layer)(slice, **window._asdict())

    def _ended_within_a_slice(self, info: SessionInfo) -> bool:
        if info.state not in ENDED or info.slices_done >= info.slices:
            return False
        return any(each.status == "answered" for each in self._session.history(info.slices_done))
