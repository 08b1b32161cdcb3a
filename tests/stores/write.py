"""Writes this release's store, which later releases must open: `python -m tests.stores.write`.

Extend it whenever a table, a kind of session or a policy is added.
"""

import json
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import get_args

import numpy as np

from dwellwise import Capabilities
from dwellwise.kspace import KspaceSession, design, upload_series
from dwellwise.localisation import Localisation
from dwellwise.wire.sessions import SessionRequest
from harness.servers import eventually, external
from services.backup.tables import tables_of
from services.core.geometry import Rect
from tests.stores.reading import HEAD, TISSUE, measure, read, scan, sense
from tests.support.stores import opened, place, serving
from tests.support.workflow import add_twin

CHANNEL = {"kind": "gaussian", "mean0": 0, "sd0": 0.5, "mean1": 1, "sd1": 0.5}


def add_labels(client):
    """A specimen with masks and paint, and a scorer trained on it. A neural one is too large."""
    frame = Rect(0, 240, 0, 300)
    images = [TISSUE.window(n, frame).round().astype(np.uint8) for n in (0, 40)]
    masks = [TISSUE.targets(n, frame).astype(np.uint8) for n in (0, 40)]
    specimen = client.upload_specimen("Zoë's tissue", images, masks, pixel_size_nm=5)
    client.specimen(specimen.id).set_paint(0, 2 - masks[0][:40, :60])
    scorer = client.train("mito", specimen.id, kind="svm")
    at = f"/specimens/{specimen.id}"
    layers = [f"{at}/slices/{n}/{layer}" for n in (0, 1) for layer in ("image", "mask")]
    return [
        *(at, f"{at}/slices", *layers, f"{at}/paint/0?format=npy"),
        *(f"{at}/prediction/1?format=npy&scorer=mito", f"/scorers/{scorer.id}/weights"),
    ]


def stop_in_the_second_slice(client, **settings):
    session = client.create_session(slices=3, **settings)
    while (question := session.questions().questions[0]).slice == 0:
        session.answer(question, scan(question))
    if settings["policy"] != "uniform":
        session.answer(question, scan(question))
        session.questions()
    return session


def add_images(client):
    masks, built_in = external(masks=True, pixel_size_nm=5), "builtin:synthetic"
    stop_in_the_second_slice(client, policy="uniform", instrument=external())  # left running
    for settings in (
        {"policy": "targeted", "scorer": built_in, "instrument": masks},
        {"policy": "targeted", "scorer": built_in, "instrument": external(), "trial": True},
        {"policy": "interval", "scorer": "mito", "instrument": external()},
        {"policy": "interval", "scorer": built_in, "instrument": external(), "faithful": True}
        | {"questions_per_strip": 3},
        {"policy": "sparse", "instrument": external(masks=True)},
    ):
        session = stop_in_the_second_slice(client, **settings)
        session.pause()
        if settings["instrument"] is masks:
            session.change(always=[{"top": 0, "bottom": 16, "a": 0, "b": 16}])

    simulator = {"driver": "simulated", "height": 48, "width": 64}
    finished = client.create_session(name="=finished", slices=1, instrument=simulator)
    finished.wait()
    finished.reconstruct()
    faults = [{"kind": "blank", "at": 2, "times": 3}]
    faulty = simulator | {"faults": faults}
    limit = {"damage_limit_scans": 6000}
    client.create_session(policy="uniform", slices=3, instrument=faulty, **limit).wait()

    client.connection.put("/instruments/sem-1", Capabilities(width=64, height=48).model_dump())
    client.create_session(
        policy="uniform", full_scans=600, instrument={"driver": "bridge", "name": "sem-1"}
    ).cancel()
    return [f"{finished.path}{end}" for end in ("/clean", "/slices/0/clean", "/slices/0/clean_sd")]


def add_a_mark(client, data_dir):
    """It takes a large frame and a neural scorer, so both go again. The mark stays a label."""
    twin = add_twin(data_dir, client.specimens()[0].id)
    sem = external(512, 512, masks=True, command_overhead_ms=5)
    session = client.create_session(slices=1000, instrument=sem, scorer=twin)
    while (tile := next(session.audit(), None)) is None:
        for question in session.questions().questions:  # with few grey levels, to compress well
            session.answer(question, TISSUE.window(question.slice, Rect.of(question)) // 16 * 16)
    session.cancel()
    session.mark(tile.slice, tile.number, "clear")
    session.delete()
    client.connection.request("DELETE", f"/scorers/{twin}")


def add_localisations(client):
    paths = []
    for positions in (32, None):
        types, stop = [{"cost": 1, "channel": CHANNEL}], {"questions": 8}
        search = Localisation.create(client, positions=positions, types=types, stop=stop)
        for _ in range(3):
            search.answer(question := search.info().question, sense(question))
        paths += [f"/localisations/{search.id}{end}" for end in ("", "/history")]
    return paths


def add_mri(client, scratch):
    np.save(scratch / "head.npy", HEAD)
    series = upload_series(client, scratch / "head.npy")
    design(client, [series.id], lines=12)
    simulated = KspaceSession.create(
        client, lines=12, instrument={"driver": "simulated", "series": series.id}
    )
    eventually(lambda: simulated.info().scanner.state == "finished")
    unfinished = KspaceSession.create(client, lines=16, instrument=external(*HEAD.shape))
    for _ in range(2):
        unfinished.answer(question := unfinished.info().question, measure(question.lines))
    ends = (
        "",
        "/history",
        "/mask",
        "/questions/1/answer",
        "/layers/kspace.npy",
        "/layers/mean.npy",
    )
    return ["/series", *(f"/kspace/{x.id}{end}" for x in (simulated, unfinished) for end in ends)]


def add_keys(client):
    kept, revoked = (client.create_key(name, "viewer", "default") for name in ("kept", "revoked"))
    client.revoke_key(revoked.id)
    return {"valid": kept.key, "revoked": revoked.key}


def paths_of(client, info):
    at = f"/sessions/{info.id}"
    yield from (at, f"{at}/events", f"{at}/posteriors")
    yield from (f"{at}/posteriors/{each['id']}" for each in read(client, f"{at}/posteriors"))
    if info.kind == "image":
        yield f"{at}/history"
        asked = list(client.session(info.id).history())
        yield from (f"{at}/questions/{each.id}/answer" for each in asked if each.answered_at)
        for n in sorted({each.slice for each in asked}):
            for layer in ("image", "scans", "dose", "posterior"):
                yield f"{at}/slices/{n}/{layer}"


def gaps(settings, sessions):
    with opened(settings) as store, store.db.read() as db:
        tables = tables_of(db.connection())
        empty = [each.name for each in tables if not db.execute(each.select()).first()]
    policies = set(get_args(SessionRequest.model_fields["policy"].annotation))
    return empty + sorted(policies - {each.settings.get("policy") for each in sessions})


def anonymous(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main():
    archive = Path(__file__).with_name(f"{version('dwellwise-server')}.tar.xz")
    with tempfile.TemporaryDirectory() as scratch:
        settings = place(data := Path(scratch))
        with serving(settings) as client:
            keys = add_keys(client)
            paths = [*add_labels(client), *add_localisations(client)]
            paths += add_images(client)
            paths += add_mri(client, data)
            add_a_mark(client, data)
            paths += ["/specimens", "/scorers", "/jobs", "/instruments", "/keys", "/actions"]
            sessions = client.sessions()
            paths += [path for info in sessions for path in paths_of(client, info)]
            replies = {path: read(client, path) for path in paths}
        if missing := gaps(settings, sessions):
            print(f"warning: the store has no {', '.join(missing)}", file=sys.stderr)
        with closing(sqlite3.connect(data / "dwellwise.sqlite")) as db:
            db.execute("VACUUM")
        (data / "recorded.json").write_text(json.dumps({"keys": keys, "replies": replies}))
        with tarfile.open(archive, "w:xz") as tar:
            for name in ("dwellwise.sqlite", "blobs", "recorded.json"):
                tar.add(data / name, name, filter=anonymous)
    print(f"{archive}: {len(replies)} replies, {archive.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
