"""The typed client."""

import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import numpy as np
from pydantic_core import to_jsonable_python

from dwellwise.connection import Connection, DwellwiseError
from dwellwise.jobs import wait_for
from dwellwise.session import Session
from dwellwise.specimen import Specimen
from dwellwise.wire.access import Action, Holder, KeyInfo, NewKey
from dwellwise.wire.forecasts import Forecast
from dwellwise.wire.instruments import InstrumentInfo
from dwellwise.wire.scorers import ScorerInfo
from dwellwise.wire.sessions import SessionInfo
from dwellwise.wire.specimens import SpecimenInfo
from dwellwise.wire.workflow import Overview, Upload


class Client:
    """Reaches the server at `url` or `DWELLWISE_URL`, with `key` or `DWELLWISE_API_KEY`."""

    def __init__(
        self, url: str | None = None, key: str | None = None, ca_file: Path | None = None
    ) -> None:
        self.connection = Connection(url, key, ca_file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def create_session(self, **settings: Any) -> Session:
        """Start a session. The settings are the fields of `SessionRequest`, such as `dwell_us`."""
        reply = self.connection.request(
            "POST",
            "/sessions",
            json=to_jsonable_python(settings),
            headers={"Idempotency-Key": uuid.uuid4().hex},
        )
        return self.session(reply.json()["id"])

    def forecast(self, **settings: Any) -> Forecast:
        """What a session is expected to take, without any beam time. The settings are the fields
        of `ForecastRequest`."""
        body = to_jsonable_python(settings)
        return Forecast.model_validate(self.connection.post("/forecasts", body))

    def session(self, id: str) -> Session:
        return Session(self.connection, _segment(id))

    def sessions(
        self, state: str | None = None, limit: int = 100, offset: int = 0
    ) -> list[SessionInfo]:
        """Newest first."""
        page = self.connection.get("/sessions", state=state, limit=limit, offset=offset)
        return [SessionInfo.model_validate(each) for each in page]

    def overview(
        self,
        text: str = "",
        state: str | None = None,
        sort: str = "created_at",
        descending: bool = True,
        limit: int = 100,
        offset: int = 0,
    ) -> Overview:
        """A page of the sessions that hold each word of `text`, and the hours all saved."""
        page = {"sort": sort, "descending": descending, "limit": limit, "offset": offset}
        return Overview.model_validate(
            self.connection.get("/overview", q=text, state=state, **page)
        )

    def instruments(self) -> list[InstrumentInfo]:
        """Those that bridges have announced."""
        return [InstrumentInfo.model_validate(each) for each in self.connection.get("/instruments")]

    def specimen(self, id: str) -> Specimen:
        return Specimen(self.connection, _segment(id))

    def upload_file(
        self,
        file: Path | str,
        name: str | None = None,
        pixel_size_nm: float | None = None,
        data_bar: int | None = None,
    ) -> Upload:
        """Make a specimen of an image file, as the server reads it. See `Specimen.add_file`."""
        options = {"name": name, "pixel_size_nm": pixel_size_nm, "data_bar": data_bar}
        return Upload.model_validate(
            self.connection.post_file("/specimens/files", Path(file), **options)
        )

    def upload_specimen(
        self,
        name: str,
        images: Sequence[np.ndarray] | np.ndarray,
        masks: Sequence[np.ndarray] | np.ndarray | None = None,
        pixel_size_nm: float | None = None,
    ) -> SpecimenInfo:
        """Upload a stack slice by slice. If a slice is refused, nothing is left on the server."""
        if masks is not None and len(masks) != len(images):
            raise DwellwiseError(f"there are {len(images)} images but {len(masks)} masks")
        if len(images) == 0 or np.ndim(images[0]) != 2:
            raise DwellwiseError("a specimen is a stack of one or more 2D slices")
        height, width = images[0].shape
        frame = {"height": height, "width": width, "pixel_size_nm": pixel_size_nm}
        created = self.connection.post("/specimens", {"name": name, "slices": len(images)} | frame)
        path = f"/specimens/{created['id']}"
        try:
            for index in range(len(images)):
                self.connection.put_array(f"{path}/slices/{index}/image", images[index])
                if masks is not None:
                    self.connection.put_array(f"{path}/slices/{index}/mask", masks[index])
        except BaseException:
            self.delete_specimen(created["id"])
            raise
        return SpecimenInfo.model_validate(self.connection.get(path))

    def specimens(self) -> list[SpecimenInfo]:
        return [SpecimenInfo.model_validate(each) for each in self.connection.get("/specimens")]

    def delete_specimen(self, id: str) -> None:
        self.specimen(id).delete()

    def train(
        self,
        name: str,
        specimen: str,
        on_progress: Callable[[float], object] = lambda _: None,
        **settings: Any,
    ) -> ScorerInfo:
        """Train a scorer and wait for it. The settings are the fields of `ScorerRequest`."""
        body = to_jsonable_python({"name": name, "specimen": specimen} | settings)
        scorer = ScorerInfo.model_validate(self.connection.post("/scorers", body))
        wait_for(self.connection, scorer.job, on_progress)
        return self.scorer(scorer.id)

    def scorer(self, name_or_id: str) -> ScorerInfo:
        """A name stands for its newest trained version."""
        return ScorerInfo.model_validate(self.connection.get(f"/scorers/{_segment(name_or_id)}"))

    def scorers(self) -> list[ScorerInfo]:
        return [ScorerInfo.model_validate(each) for each in self.connection.get("/scorers")]

    def me(self) -> Holder:
        """Whom this client's key stands for."""
        return Holder.model_validate(self.connection.get("/me"))

    def create_key(self, name: str, role: str, group: str | None = None) -> NewKey:
        """The fields of `KeyRequest`. Only this reply holds the key itself."""
        body = {"name": name, "role": role, "group": group}
        return NewKey.model_validate(self.connection.post("/keys", body))

    def keys(self, limit: int = 1000, offset: int = 0) -> list[KeyInfo]:
        """Newest first, revoked ones included."""
        page = self.connection.get("/keys", limit=limit, offset=offset)
        return [KeyInfo.model_validate(each) for each in page]

    def revoke_key(self, id: str) -> KeyInfo:
        """Once this returns, no replica admits the key, nor a browser that it signed in."""
        return KeyInfo.model_validate(self.connection.post(f"/keys/{_segment(id)}/revoke"))

    def reinstate_key(self, id: str) -> KeyInfo:
        """Make a key work again that a restore has suspended."""
        return KeyInfo.model_validate(self.connection.post(f"/keys/{_segment(id)}/reinstate"))

    def sign_in_link(self) -> str:
        """Relative to the server's URL. It signs a browser in with this client's rights."""
        return self.connection.post("/sign-in-links")["link"]

    def actions(
        self,
        who: str | None = None,
        subject: str | None = None,
        before: int | None = None,
        limit: int = 100,
    ) -> list[Action]:
        """Who started, changed or deleted what, newest first. `before` is an action's id."""
        page = self.connection.get("/actions", who=who, subject=subject, before=before, limit=limit)
        return [Action.model_validate(each) for each in page]


def _segment(id: str) -> str:
    """One part of a URL's path. An empty or dotted one would lead to another route."""
    if not id:
        raise DwellwiseError("an id cannot be empty")
    return quote(id, safe="").replace(".", "%2E")
