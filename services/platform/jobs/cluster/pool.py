"""A server's side of the cluster. It keeps nothing, so a job outlives the server that sent it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from distributed import Client, fire_and_forget

from services.core.errors import UnavailableError
from services.platform.jobs.capacity import Cluster
from services.platform.jobs.cluster.security import security, unreachable
from services.platform.jobs.cluster.worker import run_job
from services.platform.jobs.kinds import Lane

PATIENCE_S = 3


class DaskPool:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._security = cluster, security(cluster.secret)
        self._client: Client | None = None

    def slots(self) -> list[dict[str, Any]]:
        """What the scheduler knows of each Dask worker, and whether it is `busy`."""
        with self._connected() as client:
            ask = client.scheduler
            assert ask
            known = client.sync(ask.identity, n_workers=-1, callback_timeout=PATIENCE_S)
            tasks = client.sync(ask.processing, workers=None, callback_timeout=PATIENCE_S)
        return [slot | {"busy": bool(tasks.get(at))} for at, slot in known["workers"].items()]

    def vacancies(self) -> Mapping[Lane, int]:
        if not (slots := self.slots()):
            raise UnavailableError(f"no worker has joined the scheduler at {self._cluster.address}")
        return Counter(lane for slot in slots if not slot["busy"] for lane in slot["resources"])

    def submit(self, lane: Lane, id: str) -> None:
        with self._connected() as client:  # tasks of one key are one task, whoever sends them
            fire_and_forget(client.submit(run_job, id, key=f"job-{id}", resources={lane: 1}))

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()

    @contextmanager
    def _connected(self) -> Iterator[Client]:
        if self._client and self._client.status != "running":
            self.close()
        try:
            self._client = self._client or Client(
                f"tls://{self._cluster.address}",
                security=self._security,
                timeout=PATIENCE_S,
                set_as_default=False,
            )
            yield self._client
        except OSError as error:
            self.close()
            raise UnavailableError(unreachable(self._cluster)) from error
