"""What a session is expected to take."""

from typing import Literal, Self

from pydantic import Field, model_validator

from dwellwise.wire.base import Name, Reply
from dwellwise.wire.instruments import Nanoseconds, Noise
from dwellwise.wire.sessions import SessionRequest

PixelType = Literal["uint8", "uint16", "float32", "float64"]
ABOUT_A_REAL_INSTRUMENT = ("specimen", "noise", "noise_dwell_ns", "pixel_type")


class ForecastRequest(SessionRequest):
    """A session's request, and what a session would find out only by running."""

    specimen: Name | None = None
    """The id of a specimen like the block. Left out: the one that the scorer learnt from."""
    noise: Noise | None = None
    """In the specimen's units. Left out: the noise that training was given for this specimen, or
    else so much that the full dose has the error of the paper's 600 scans."""
    noise_dwell_ns: Nanoseconds | None = None
    """The dwell time that `noise` is for. Left out: one scan."""
    pixel_type: PixelType | None = None
    """Of the answers. Left out: the least that holds `detector_range`, or else float32."""
    fields: int = Field(1, ge=1, le=100_000)
    """How many frames are scanned on each slice."""
    preview: bool = False
    """Whether to draw the reply's `preview`."""

    @model_validator(mode="after")
    def _additions_apply(self) -> Self:
        given = [name for name in ABOUT_A_REAL_INSTRUMENT if getattr(self, name)]
        if given and self.instrument.driver == "simulated":
            raise ValueError(
                f"{given[0]} is for an external or a bridged instrument; the simulator takes its "
                "specimen and its noise in `instrument`"
            )
        if self.noise_dwell_ns and not self.noise:
            raise ValueError("noise_dwell_ns needs noise")
        return self

    def session(self) -> SessionRequest:
        given = self.model_fields_set & SessionRequest.model_fields.keys()
        return SessionRequest.model_construct(**{name: getattr(self, name) for name in given})


class Forecast(Reply):
    """Every figure is an estimate."""

    hours: float
    """Scanning at the instrument's declared costs, `waiting_hours` and cutting."""
    waiting_hours: float = 0.0
    """For this server to decide, as timed in the rehearsal. The simulator's clock has none."""
    cutting_hours: float = 0.0
    uniform_hours: float
    """At the full dose everywhere, with cutting."""
    speedup: float
    """`uniform_hours` over `hours`."""
    pays: bool | None = None
    """Whether adapting saves enough to be worth it. Null for a session that does not adapt."""
    verdict: str | None = None
    """The same in words, with the reason."""
    mean_scans: float
    mean_dwell_us: float | None = None
    dwell_us: float | None = None
    """`mean_scans` and the full dose, as dwell times."""
    miss_rate: float
    """The share of target pixels that get under half the full dose."""
    disk_gb: float
    basis: list[str] = Field(default_factory=list)
    """What the figures rest on: the instrument, the tissue, its noise and its labels."""
    preview: str | None = None
    """Base64 of a PNG, with a rehearsed slice's image and dose side by side."""
    warnings: list[str]
