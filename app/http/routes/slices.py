"""A slice's pixels."""

import io
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from fastapi import Query
from fastapi.responses import StreamingResponse
from numpy.lib import format as npy_format

from app.http.access import VIEWERS, allow, guarded_router
from app.http.routes.clean import marking
from app.http.routes.common import LARGEST_INTEGER, NpyResponse, Number, TheServices
from dwellwise import npy
from services.imaging.slices.layers import DTYPES, Layer, SliceLayers

router = guarded_router(tags=["slices"])

CHUNK_BYTES = 2**22

Until = Annotated[
    int | None, Query(ge=0, le=LARGEST_INTEGER, description="The id of the last question to count")
]


@router.get("/sessions/{id}/slices/{n}/{layer}", response_class=NpyResponse)
@allow(VIEWERS, "session")
def read_layer(
    id: str,
    n: Number,
    layer: Layer,
    services: TheServices,
    format: Literal["npy"] = "npy",
    top: int = 0,
    bottom: Annotated[int | None, Query(ge=1)] = None,
    a: int = 0,
    b: Annotated[int | None, Query(ge=1)] = None,
    until: Until = None,
) -> StreamingResponse:
    """Rows [top, bottom) and columns [a, b) of a layer; the whole frame by default.

    - `image`: the scan-weighted mean, in detector units
    - `scans`: the scans behind each pixel of that image
    - `dose`: the scans aimed at each pixel, those whose pixels were lost included
    - `posterior`: each pixel's probability of being a target
    - `doubt`: 1 familiar, 2 featureless, 3 changed, 4 unfamiliar, 5 covered, 6 a vanished target,
      and 0 where nothing was judged
    - `planned`: the dose that the policy chose, before a trial or a full slice raised it
    - `clean`, `clean_sd`: the clean view's mean and standard deviation. They are reconstructed, not
      measured, and the header `Dwellwise-Reconstruction` says so

    `until` replays the first two and `dose`. A slice keeps no earlier posteriors.
    """
    layers = SliceLayers(services.store, id, n, until)
    layers.require(layer, window := layers.window(top, bottom, a, b))

    def chunks() -> Iterator[bytes | memoryview]:
        header = io.BytesIO()
        fields = {"descr": np.dtype(DTYPES[layer]).str, "fortran_order": False}
        npy_format.write_array_header_1_0(header, fields | {"shape": window.shape})
        yield header.getvalue()
        for band in layers.bands(layer, window):
            data = band.data.cast("B")
            yield from (data[at : at + CHUNK_BYTES] for at in range(0, len(data), CHUNK_BYTES))

    return StreamingResponse(chunks(), headers=marking(layer), media_type=npy.MEDIA_TYPE)
