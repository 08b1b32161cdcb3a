"""A facility: two groups, with a key of each role."""

from contextlib import ExitStack, contextmanager

import httpx
import numpy as np

from app.server import serving_in_background
from app.settings import Settings
from dwellwise import Client, npy
from harness.servers import KEY, external
from models.jobs import JobRow
from models.scorers import ScorerRow
from services.numerics.scorers.catalogue import builtin_path
from services.platform.storage.store import Location, Store

SEM = {"width": 64, "height": 64}
UNIFORM = {"policy": "uniform", "slices": 2, "instrument": external(**SEM)}


def bridged(name):
    return {
        "policy": "uniform",
        "full_scans": 600,
        "instrument": {"driver": "bridge", "name": name},
    }


class Facility:
    def __init__(self, stack, data_dir, database_url):
        self._stack = stack
        settings = Settings(data_dir=data_dir, port=0, api_key=KEY, database_url=database_url)
        self.url = stack.enter_context(serving_in_background(settings))
        self.store = Store(Location(data_dir, database_url))
        stack.callback(self.store.db.close)
        self.admin = self.client(KEY)
        self.http = stack.enter_context(
            httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        )

    def client(self, key):
        client = self._stack.enter_context(Client(self.url, key))
        client.key = key
        return client

    def member(self, name, role, group=None):
        return self.client(self.admin.create_key(name, role, group).key)

    def instrument(self, name, group=None):
        client = self.member(name, "instrument", group)
        client.connection.put(f"/instruments/{name}", SEM)
        return client

    def scorer(self, name, group, specimen="none"):
        """The built-in neural scorer under another name, which spares a test the training."""
        owned = {"owner": "someone", "group": group}
        job = JobRow(kind="train", request={"specimen": specimen}, state="finished", **owned)
        blob = self.store.blobs.put("scorers", builtin_path("neural").read_bytes())
        with self.store.db.write() as db:
            db.add(row := ScorerRow(name=name, kind="neural", job=job, blob=blob, **owned))
        return row


@contextmanager
def running_facility(data_dir, database_url):
    with ExitStack() as stack:
        yield Facility(stack, data_dir, database_url)


def labelled_specimen(client, name="tissue"):
    image = np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8)
    return client.upload_specimen(name, [image], [image > 128]).id


def uploaded_series(client):
    image = npy.dumps(np.random.default_rng(0).random((16, 16)))
    reply = client.connection.request("POST", "/series?filename=head.npy", content=image)
    return reply.json()["id"]
