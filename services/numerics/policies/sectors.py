"""How large a session's sectors are. Each takes commands of its own."""

from dwellwise.wire.sessions import SessionSettings
from services.core.geometry import SECTOR_SIDE, Rect, split_frame
from services.numerics.policies.base import READING_S

LARGER_SIDE = 3072
LARGEST_SIDE = 4096  # a question may cover no more than its square


def chosen_side(settings: SessionSettings) -> int | None:
    """The beam scans one sector while another is scored, which slow commands cannot repay."""
    instrument = settings.instrument
    if settings.tile_px or settings.policy not in ("targeted", "uniform"):
        return settings.tile_px
    if (commands_s := instrument.seconds(0, 3)) > SECTOR_SIDE**2 * READING_S:
        return LARGEST_SIDE
    beam_s = instrument.seconds(SECTOR_SIDE**2 * settings.full_scans / 10, 0)
    return LARGER_SIDE if settings.policy == "targeted" and commands_s > 0.04 * beam_s else None


def sectors_of(settings: SessionSettings, grid: int) -> list[Rect]:
    side = settings.tile_px and max(settings.tile_px // grid, 1) * grid
    return split_frame(settings.instrument.height, settings.instrument.width, grid, side)
