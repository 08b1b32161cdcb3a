"""Whether there is room to go on."""

from services.core.geometry import Rect
from services.imaging.situations import OPEN_SECTORS
from services.platform.storage.blobs import BlobStore

BYTES_PER_PIXEL = 32  # a round of four answers over a whole sector, in float64


def why_no_room(blobs: BlobStore, sectors: list[Rect], reserve_bytes: int) -> str | None:
    """The answers to the questions that are already out must fit too."""
    in_flight = sum(sector.pixels for sector in sectors[:OPEN_SECTORS]) * BYTES_PER_PIXEL
    free, needed = blobs.free_bytes(), reserve_bytes + in_flight
    if free >= needed:
        return None
    return (
        f"the disk is nearly full, with {free / 1e6:.0f} MB free where {needed / 1e6:.0f} MB "
        "are needed; make room and resume"
    )
