"""A session's full-dose slices, copied into a specimen that can be labelled."""

from collections.abc import Iterator

import numpy as np

from dwellwise.wire.specimens import MAX_SPECIMEN_SLICE_PIXELS, SpecimenInfo
from dwellwise.wire.workflow import MAX_REFERENCE_SLICES, ReferenceRequest
from services.core.errors import ConflictError, InvalidError
from services.imaging.kind import IMAGE, settings_of
from services.imaging.slices.layers import SliceLayers
from services.platform.storage.store import Caller, Store
from services.specimens.stacks import Image, Specimens


def specimen_from(
    store: Store, specimens: Specimens, caller: Caller, id: str, request: ReferenceRequest
) -> SpecimenInfo:
    with store.db.read() as db:
        session = IMAGE.fetch(db, id)
    settings, done = settings_of(session), session.slices_done
    instrument, chosen = settings.instrument, request.slices or range(done)
    if settings.policy == "sparse":
        raise InvalidError("sparse slices have gaps; take reference slices with the uniform policy")
    if not done:
        raise ConflictError(f"the session is {session.state}, and has finished no slice")
    if len(chosen) > MAX_REFERENCE_SLICES:
        raise InvalidError(f"choose at most {MAX_REFERENCE_SLICES} of its {done} slices")
    if unfinished := [each for each in chosen if not 0 <= each < done]:
        raise InvalidError(f"the session has finished slices 0 to {done - 1}, not {unfinished[0]}")
    if instrument.height * instrument.width > MAX_SPECIMEN_SLICE_PIXELS:
        raise InvalidError(f"a specimen's slice holds at most {MAX_SPECIMEN_SLICE_PIXELS} pixels")

    def images() -> Iterator[Image]:
        for index in chosen:
            layers = SliceLayers(store, id, index)
            # The mean, since drift and `never` regions leave a few pixels short of any dose.
            if 2 * (scans := np.mean(layers.read("scans"))) < settings.full_scans:
                raise InvalidError(
                    f"slice {index} got {scans:.0f} of {settings.full_scans} scans a pixel; "
                    "take reference slices with the uniform policy"
                )
            yield Image(layers.read("image"), f"slice_{index:02}")

    name = request.name or session.name or f"session {id[:8]}"
    return specimens.create_from(caller, name, instrument.pixel_size_nm, images())
