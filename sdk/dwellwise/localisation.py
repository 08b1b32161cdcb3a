"""A handle on one localisation: finding an interval on a line, with any noisy sensor."""

import io
import json
import uuid
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self
from urllib.parse import quote

import numpy as np
from pydantic_core import to_jsonable_python

from dwellwise.client import Client
from dwellwise.wire.localisations import Gains, LocalisationInfo, ScalarQuestion


class Posterior(NamedTuple):
    mass: np.ndarray
    """[i, j] is the probability that the target starts in cell i and ends in cell j."""
    absent: float
    edges: np.ndarray | None
    """Of the continuous case's cells."""


def gains(client: Client, **sensor: Any) -> Gains:
    """φ, G, u* and capacity of each type. The settings are the fields of `Sensor`."""
    body = to_jsonable_python(sensor)
    return Gains.model_validate(client.connection.post("/localisations/gains", body))


class Localisation:
    def __init__(self, client: Client, id: str) -> None:
        self.id, self._connection = id, client.connection
        self._path = f"/localisations/{quote(id, safe='')}"
        self.session = client.session(id)
        """For `pause`, `resume`, `cancel`, `delete` and `events`."""

    @classmethod
    def create(cls, client: Client, **settings: Any) -> Self:
        """The settings are the fields of `LocalisationRequest`."""
        reply = client.connection.request(
            "POST",
            "/localisations",
            json=to_jsonable_python(settings),
            headers={"Idempotency-Key": uuid.uuid4().hex},
        )
        return cls(client, reply.json()["id"])

    def info(self) -> LocalisationInfo:
        return LocalisationInfo.model_validate(self._connection.get(self._path))

    def answer(self, question: ScalarQuestion, y: float) -> LocalisationInfo:
        """Returns the new estimate and the next question."""
        path = f"{self._path}/questions/{question.id}/answer"
        # Unlike httpx's own encoder, this lets a NaN through to a refusal that names it.
        body, headers = json.dumps({"y": float(y)}), {"Content-Type": "application/json"}
        reply = self._connection.request("PUT", path, content=body, headers=headers)
        return LocalisationInfo.model_validate_json(reply.content)

    def answer_all(self, measure: Callable[[ScalarQuestion], float]) -> LocalisationInfo:
        """Play the sensor until the session ends or pauses."""
        info = self.info()
        while info.question:
            info = self.answer(info.question, measure(info.question))
        return info

    def gains(self) -> Gains:
        return Gains.model_validate(self._connection.get(f"{self._path}/gains"))

    def history(self) -> Iterator[ScalarQuestion]:
        after = 0
        while page := self._connection.get(f"{self._path}/history", after=after):
            yield from map(ScalarQuestion.model_validate, page)
            after = page[-1]["id"]

    def posterior(self, posterior_id: int | None = None) -> Posterior:
        """The current one by default."""
        which = posterior_id or self.info().estimate.posterior_id
        reply = self._connection.request("GET", f"{self.session.path}/posteriors/{which}")
        with np.load(io.BytesIO(reply.content), allow_pickle=False) as arrays:
            absent = float(np.exp(arrays["log_absent"]))
            return Posterior(np.exp(arrays["log_mass"]), absent, arrays.get("edges"))
