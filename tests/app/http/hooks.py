"""Schemathesis loads this. It swaps most of the ids that it invents for real ones."""

import json
import os
import zlib
from pathlib import Path

import httpx
import numpy as np
import schemathesis

from dwellwise import npy

FOLDER = Path(os.environ["FUZZ_FOLDER"])
REAL = json.loads((FOLDER / "real.json").read_text())
NUMBERS = {"n": 0, "slice": 0, "number": 0, "question": 1, "posterior": 1}
ENDINGS = ("/cancel", "/finish", "/pause")
BYTES = "application/octet-stream"
PIXELS = npy.dumps(np.arange(64 * 64).reshape(64, 64) % 7)

schemathesis.serializer.alias(npy.MEDIA_TYPE, BYTES)
server = httpx.Client(base_url=REAL["url"], headers=REAL["headers"], trust_env=False, timeout=60)


@schemathesis.hook
def before_call(_context, case, _kwargs):
    # A function of the case, so that a seed gives the same run again.
    lot = zlib.crc32(ascii((case.path_parameters, case.query, case.body)).encode())
    if "wait" in (case.query or {}):
        case.query["wait"] = 0 if case.query["wait"] in range(301) else -1
    if lot % 8 == 0:
        return

    def real(kind):
        return REAL[kind][lot // 8 % len(REAL[kind])]

    kind = case.path.split("/")[2] if case.path.startswith("/v1/") else None
    is_ending, spare = case.method == "DELETE" or case.path.endswith(ENDINGS), f"spare {kind}"
    for name in case.path_parameters or {}:
        if name in ("id", "name", "name_or_id"):
            case.path_parameters[name] = real(spare if is_ending and spare in REAL else kind)
        elif name in NUMBERS and lot % 8 > 2:
            case.path_parameters[name] = NUMBERS[name]
    body = case.body if isinstance(case.body, dict) else {}
    for fields in (case.query or {}, body, body.get("instrument")):
        for name, kind in (("scorer", "scorers"), ("specimen", "specimens"), ("series", "series")):
            if isinstance(fields, dict) and isinstance(fields.get(name), str):
                fields[name] = real(kind)
    if isinstance(body.get("series"), list):
        body["series"] = REAL["series"]
    if case.media_type in (npy.MEDIA_TYPE, BYTES) and lot % 2:
        case.body = bytes(64 * 64) if "paint" in case.path else PIXELS
        if "filename" in (case.query or {}):
            case.query["filename"] = "stack.npy"


@schemathesis.hook
def after_call(_context, case, response):
    """Notes the status, and ends what the request began, which might run for days."""
    with (FOLDER / "statuses").open("a") as statuses:
        print(case.operation.label, response.status_code, file=statuses)
    made = response.json() if response.status_code in (201, 202) else {}
    if "state" in made.get("job", made):
        folder = "sessions" if response.status_code == 201 else "jobs"
        server.post(f"/v1/{folder}/{made.get('job', made)['id']}/cancel")
