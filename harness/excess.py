"""Requests beyond each limit, and a server whose memory is capped."""

import io
import json
import resource
import struct
import zlib
from contextlib import contextmanager
from typing import NamedTuple

import httpx
import imagecodecs
import numpy as np
import psutil
import tifffile

from harness.servers import KEY, ServerProcess, bearer, external

HEADROOM_BYTES = 2**29
JSON = {"Content-Type": "application/json"}
UNIFORM = {"policy": "uniform", "instrument": external()}
SMALL = np.zeros((16, 16), np.uint8)


class Excess(NamedTuple):
    status: int
    words: str
    path: str
    content: bytes
    method: str = "POST"
    headers: dict[str, str] = JSON

    def send(self, http):
        return http.request(self.method, self.path, content=self.content, headers=self.headers)


@contextmanager
def capped_server(home, headroom_bytes=HEADROOM_BYTES):
    """One that may take so many bytes beyond what it holds at its start (Linux)."""
    server = ServerProcess(home, DWELLWISE_LOG_LEVEL="error")
    server.start()
    try:
        cap = psutil.Process(server.process.pid).memory_info().data + headroom_bytes
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, cap))
        with httpx.Client(
            base_url=f"{server.url}/v1", headers=bearer(KEY), trust_env=False, timeout=60
        ) as http:
            yield http
    finally:
        server.kill()


def excesses():
    def body(status, words, path, fields):
        return Excess(status, words, path, json.dumps(fields, separators=",:").encode())

    def upload(status, words, name, content):
        return Excess(status, words, f"/specimens/files?filename={name}", content, headers={})

    channel = {"kind": "samples", "samples0": [None] * 100_000, "samples1": [None] * 100_000}
    wide = {"instrument": external(32_769, 32_769)}
    return {
        "17 MiB of JSON": Excess(413, "over this request's", "/sessions", b" " * 17 * 2**20),
        "100,000 unknown fields": body(
            413, "lists and fields", "/sessions", dict.fromkeys(range(10**5), 0)
        ),
        "Five million empty lists": Excess(
            413, "lists and fields", "/sessions", b"[" + b"[]," * 5 * 10**6 + b"[]]"
        ),
        "JSON nested 5,000 deep": Excess(400, "parsing", "/sessions", b"[" * 5000),
        "Three million bad samples": body(
            422, "samples0", "/localisations", {"types": [{"cost": 1, "channel": channel}] * 15}
        ),
        "A million bad weights": body(
            422, "weights", "/localisations", {"prior": {"weights": [[-1] * 1024] * 1024}}
        ),
        "Five million dwell times of 0": body(
            422, "dwells_ns", "/forecasts", {"instrument": external(dwells_ns=[0] * 5 * 10**6)}
        ),
        "A dose of 50,000 commands": body(
            422,
            "50000 commands",
            "/sessions",
            UNIFORM | {"full_scans": 50_000, "instrument": external(max_dwell_ns=50)},
        ),
        "A frame of 32,769²": body(422, "32768", "/sessions", UNIFORM | wide),
        "100,001 slices": body(422, "100000", "/sessions", UNIFORM | {"slices": 100_001}),
        "A PNG of 30,000²": upload(422, "too large", "a.png", _png(30_000, 8, 0)),
        "A 16-bit RGBA PNG of 16,384²": upload(422, "MiB", "a.png", _png(16_384, 16, 6)),
        "A float64 RGBA TIFF of 16,384²": upload(
            422, "MiB", "a.tif", _tiff(_zeros(2**20), "zlib", (16_384, 16_384, 4), np.float64)
        ),
        "A TIFF of 20 slices of 16,384²": upload(
            413, "of pixels", "a.tif", _tiff(_zeros(2**20), "zlib", (20, 16_384, 16_384))
        ),
        "A 16² TIFF whose strip inflates to 2 GiB": upload(
            422, "cannot be read", "a.tif", _tiff(_zeros(2**31), "zlib")
        ),
        "A 16² TIFF whose strip is a PNG of 30,000²": upload(
            422, "larger than its page", "a.tif", _tiff(_png(30_000, 8, 0), "png")
        ),
        "A 16² TIFF whose strip is a JPEG of 30,000²": upload(
            422, "larger than its page", "a.tif", _tiff(_jpeg(30_000), "jpeg")
        ),
        "An OME-TIFF that promises 10⁹ slices": upload(422, "100000", "a.tif", _ome("SizeZ")),
        "An OME-TIFF that promises 10⁹ pages": upload(422, "100000", "a.tif", _ome("PlaneCount")),
    }


def _zeros(size):
    """Deflated. After a full flush, a block may simply be repeated."""
    deflater, block = zlib.compressobj(9), bytes(2**20)
    first, again = (deflater.compress(block) + deflater.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + again * (size // len(block) - 1) + deflater.flush()


def _png(side, depth, colour_type):
    def chunk(kind, data):
        return struct.pack(f">I4s{len(data)}sI", len(data), kind, data, zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", side, side, depth, colour_type, 0, 0, 0)
    chunks = chunk(b"IHDR", header), chunk(b"IDAT", _zeros(2**31)), chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def _jpeg(side):
    small = bytes(imagecodecs.jpeg_encode(SMALL))
    return small.replace(struct.pack(">BHH", 8, 16, 16), struct.pack(">BHH", 8, side, side), 1)


def _tiff(strip, compression, shape=SMALL.shape, dtype=np.uint8):
    """Each page is this one strip, whatever the header says of it."""
    is_rgba, file = shape[-1] == 4, io.BytesIO()
    tifffile.imwrite(
        file,
        iter([strip] * (1 if is_rgba else int(np.prod(shape[:-2])))),
        shape=shape,
        dtype=dtype,
        compression=compression,
        photometric="rgb" if is_rgba else "minisblack",
        rowsperstrip=shape[1],
        bigtiff=True,
    )
    return file.getvalue()


def _ome(count):
    xml = tifffile.OmeXml()
    xml.addimage(SMALL.dtype, SMALL.shape, (1, 1, 1, *SMALL.shape, 1), axes="YX")
    promise, file = xml.tostring().replace(f'{count}="1"', f'{count}="{10**9}"'), io.BytesIO()
    tifffile.imwrite(file, SMALL, description=promise, metadata=None)
    return file.getvalue()
