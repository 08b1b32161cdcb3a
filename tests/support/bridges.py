"""Instruments, bridges and waits."""

import threading
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

from dwellwise import Client, DwellwiseError, bridge
from dwellwise.hardware import Hardware
from dwellwise.outbox import DiskOutbox
from dwellwise.wire.instruments import Simulated
from harness.servers import KEY, eventually
from services.simulators.sem import Simulator
from services.simulators.tissue import SyntheticTissue

FRAME = {"height": 192, "width": 256}


def refusal(call, *arguments):
    try:
        call(*arguments)
    except DwellwiseError as error:
        return f"{error.status} {error}"
    return "accepted"


def simulate(client, *faults, instrument=None, **settings):
    declared = {"driver": "simulated", "faults": faults} | FRAME | (instrument or {})
    return client.create_session(instrument=declared, **{"slices": 2} | settings)


class Recorder(Simulator):
    """Notes each call, after letting `before` interfere. A `diary` file gets the notes too."""

    def __init__(self, diary=None, **declared):
        super().__init__(Simulated(**FRAME | declared), SyntheticTissue(0))
        self.calls, self.threads, self._diary = [], {threading.get_ident()}, diary
        self.before = lambda call: None

    def _note(self, *call):
        self.threads.add(threading.get_ident())
        self.calls.append(call)
        if self._diary:
            with Path(self._diary).open("a") as file:
                print(*call, file=file)
        self.before(call)

    def scan(self, scan):
        self._note("scan", scan.question and scan.question.id)
        return super().scan(scan)

    def advance(self, slice):
        self._note("cut", slice)
        super().advance(slice)

    def blank(self):
        self._note("blank")

    def close(self):
        self._note("close")

    @property
    def scans_and_cuts(self):
        return [call for call in self.calls if call[0] in ("scan", "cut")]


class Bridge:
    """A bridge in a thread. `on_request` and `on_response` may raise, to act as a bad network."""

    def __init__(self, url, folder):
        self._url, self.folder, self.name = url, folder, uuid.uuid4().hex
        self.instrument = {"driver": "bridge", "name": self.name}
        self.on_request = self.on_response = lambda message: None

    @contextmanager
    def running(self, adapter=Recorder, **declared):
        stop, built = threading.Event(), []

        def build():
            built.append(adapter(**declared))
            return built[0]

        def work():
            hooks = client.connection._http.event_hooks
            hooks["request"].append(lambda request: self.on_request(request))
            hooks["response"].append(lambda response: self.on_response(response))
            with closing(DiskOutbox(self.folder)) as outbox, Hardware(build) as hardware:
                bridge.Bridge(client.connection, self.name, hardware, outbox, stop).run()

        with Client(self._url, KEY) as client, Client(self._url, KEY) as watcher:
            thread = threading.Thread(target=work)
            thread.start()
            try:
                path = f"/instruments/{self.name}"
                eventually(lambda: built and refusal(watcher.connection.get, path) == "accepted")
                yield built[0]
            finally:
                stop.set()
                thread.join()
