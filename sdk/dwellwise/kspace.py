"""Cartesian MRI: sessions that choose phase-encode lines, and masks designed in advance."""

import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import numpy as np
from pydantic_core import to_jsonable_python

from dwellwise import npy
from dwellwise.client import Client
from dwellwise.jobs import wait_for
from dwellwise.wire.kspace import Design, KspaceInfo, Layer, LineQuestion, SeriesInfo
from dwellwise.wire.scorers import JobInfo


def upload_series(client: Client, file: Path | str, **reading: Any) -> SeriesInfo:
    """Fully sampled slices, as the server reads them. Takes `name` and the fields of `Reading`."""
    file = Path(file)
    if file.suffix in (".cfl", ".hdr"):
        header = file.with_suffix(".hdr").read_text("utf-8-sig", "replace")
        # After the dimensions, BART keeps the commands that made the file, which can be long.
        file, reading = file.with_suffix(".cfl"), reading | {"header": header[:1024]}
    return SeriesInfo.model_validate(client.connection.post_file("/series", file, **reading))


def list_series(client: Client, limit: int = 100, offset: int = 0) -> list[SeriesInfo]:
    page = client.connection.get("/series", limit=limit, offset=offset)
    return [SeriesInfo.model_validate(each) for each in page]


def delete_series(client: Client, id: str) -> None:
    client.connection.request("DELETE", f"/series/{quote(id, safe='')}")


def design(
    client: Client,
    series: Sequence[str],
    on_progress: Callable[[float], object] = lambda _: None,
    **settings: Any,
) -> Design:
    """Design a mask and wait for it. The settings are the fields of `DesignRequest`."""
    body = to_jsonable_python({"series": series} | settings)
    job = JobInfo.model_validate(client.connection.post("/designs", body))
    return Design.model_validate(wait_for(client.connection, job, on_progress).result)


class KspaceSession:
    def __init__(self, client: Client, id: str) -> None:
        self.id, self._connection = id, client.connection
        self._path = f"/kspace/{quote(id, safe='')}"
        self.session = client.session(id)
        """For `wait`, `pause`, `resume`, `cancel`, `delete` and `events`."""

    @classmethod
    def create(cls, client: Client, **settings: Any) -> Self:
        """The settings are the fields of `KspaceRequest`."""
        body, headers = to_jsonable_python(settings), {"Idempotency-Key": uuid.uuid4().hex}
        reply = client.connection.request("POST", "/kspace", json=body, headers=headers)
        return cls(client, reply.json()["id"])

    def info(self) -> KspaceInfo:
        return KspaceInfo.model_validate(self._connection.get(self._path))

    def answer(self, question: LineQuestion, values: np.ndarray) -> KspaceInfo:
        """One complex row for each of the question's lines. Returns the next question."""
        reply = self._connection.request(
            "PUT",
            f"{self._path}/questions/{question.id}/answer",
            content=npy.dumps(values),
            headers={"Content-Type": npy.MEDIA_TYPE},
        )
        return KspaceInfo.model_validate_json(reply.content)

    def answer_all(self, measure: Callable[[list[int]], np.ndarray]) -> KspaceInfo:
        """Play the scanner until the session ends or pauses."""
        info = self.info()
        while info.question:
            info = self.answer(info.question, measure(info.question.lines))
        return info

    def history(self) -> list[LineQuestion]:
        questions = self._connection.get(f"{self._path}/history")
        return [LineQuestion.model_validate(each) for each in questions]

    def stored_answer(self, question_id: int) -> np.ndarray:
        return self._connection.get_array(f"{self._path}/questions/{question_id}/answer")

    def gains(self) -> np.ndarray:
        """What each line would tell now, in nats. NaN for a measured one."""
        return np.array(self._connection.get(f"{self._path}/gains"), float)

    def mask(self) -> np.ndarray:
        return self._connection.get_array(f"{self._path}/mask")

    def layer(self, layer: Layer = "image") -> np.ndarray:
        """The MAP `image`, the posterior's `mean` or `deviation`, or the measured `kspace`."""
        return self._connection.get_array(f"{self._path}/layers/{layer}.npy")
