"""What the writer of a kept store and its test share: replies as values, and the instruments."""

import hashlib
import io

import numpy as np

from dwellwise.kspace import KspaceSession
from dwellwise.localisation import Localisation
from dwellwise.wire.instruments import Noise
from services.core.geometry import Rect
from services.numerics.noise import noisy_mean
from services.simulators.tissue import SyntheticTissue

TISSUE = SyntheticTissue(0)
HEAD = np.pad(TISSUE.window(0, Rect(0, 24, 0, 24)), 4)


def read(client, path):
    """A reply as JSON. Arrays become a few sums, so that a change of rounding passes."""
    reply = client.connection.request("GET", path)
    kind = reply.headers["content-type"]
    if kind == "application/json":
        return reply.json()
    if kind == "application/x-npz":
        with np.load(io.BytesIO(reply.content)) as arrays:
            return {name: _sums(arrays[name]) for name in arrays}
    if kind == "application/x-npy" and not path.endswith("/answer"):
        return _sums(np.load(io.BytesIO(reply.content)))
    return hashlib.sha256(reply.content).hexdigest()


def _sums(array):
    values = np.nan_to_num(array.astype(complex).ravel(), nan=-1, neginf=-2, posinf=-3)
    weights = 1 + np.arange(values.size) % 97
    return {"shape": list(array.shape), "sums": [abs(values.sum()), abs(values @ weights)]}


def scan(question):
    truth = TISSUE.window(question.slice, Rect.of(question))
    pixels = noisy_mean(truth, question.scans, Noise(), np.random.default_rng(question.id))
    return (pixels * question.lit()).round().clip(0, 255).astype(np.uint8)


def sense(question):
    span = (9, 20) if isinstance(question.a, int) else (0.3, 0.6)
    inside = question.a <= span[0] and span[1] <= question.b
    return np.random.default_rng(question.id).normal(inside, 0.5)


def measure(lines):
    return np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(HEAD), norm="ortho"))[lines]


def finish(client, info):
    """Play whatever instrument the session needs, to its end."""
    session = client.session(info.id)
    session.resume()
    if info.kind == "scalar":
        Localisation(client, info.id).answer_all(sense)
    elif info.settings["instrument"]["driver"] == "simulated":
        pass
    elif info.kind == "kspace":
        KspaceSession(client, info.id).answer_all(measure)
    else:
        session.answer_all(scan)
    return session.wait()
