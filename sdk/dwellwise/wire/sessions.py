"""Sessions, and the questions that they ask."""

import base64
from datetime import datetime
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from dwellwise.wire.base import (
    MAX_SCANS,
    MAX_SLICES,
    Name,
    Nanometres,
    Rectangle,
    Reply,
    Request,
    Scans,
)
from dwellwise.wire.instruments import Bridged, External, Simulated
from dwellwise.wire.interval import IntervalOptions
from dwellwise.wire.sparse import SparseOptions
from dwellwise.wire.targeted import MissedShare, Region, TargetedOptions

State = Literal["running", "paused", "finished", "cancelled", "failed"]
ENDED = ("finished", "cancelled", "failed")

Cut = Literal["begun", "doubtful"]
Reaction = Literal["pause", "warn"]
Flaw = Literal["debris", "unchanged"]
DamageLimit = Annotated[int, Field(ge=1, le=1000 * MAX_SCANS)]

Microseconds = Annotated[float, Field(gt=0, le=1e11)]

DWELLS = {"dwell_us": "full_scans", "background_dwell_us": "background_scans"}
"""A request may state these doses either way. A session keeps them in scans."""
POLICY_OPTIONS: dict[str, type[Request]] = {
    "targeted": TargetedOptions,
    "interval": IntervalOptions,
    "sparse": SparseOptions,
}
SCORED_POLICIES = ("targeted", "interval")  # which keep a probability of being a target

GRACE_S = 30.0
UNKNOWN_CUT_S = 1200.0


def deadline_s(expected_s: float, grace_s: float) -> float:
    """How long to wait for the hardware. Flyback and settling can outlast the beam time itself."""
    return grace_s + 3 * expected_s


def cut_deadline_s(cut_time_s: float, grace_s: float) -> float:
    return deadline_s(cut_time_s or UNKNOWN_CUT_S, grace_s)


class SessionSettings(TargetedOptions, IntervalOptions, SparseOptions):
    name: Name | None = None
    policy: Literal["targeted", "interval", "sparse", "uniform"] = "targeted"
    scorer: Name | None = None
    """A trained scorer's name or id. `uniform` and `sparse` need none, and nor does the server's
    simulator on synthetic tissue; other instruments get that scorer as `builtin:synthetic`."""
    instrument: External | Simulated | Bridged = Field(Simulated(), discriminator="driver")
    slices: int | None = Field(None, ge=1, le=MAX_SLICES)
    """Left out: 1 on an external instrument, all of a specimen, 5 of the synthetic tissue."""
    full_scans: Scans = 600
    """The dose that a target should get, and that no pixel's image exceeds. A session on a
    bridged instrument must state it, or `dwell_us`."""
    slice_thickness_nm: Nanometres | None = None
    cut_time_s: float = Field(0.0, ge=0, le=1e6)
    damage_limit_scans: DamageLimit | None = None
    """The most dose for one pixel of a slice, lost exposures included. Left out: 2 × full_scans."""
    retries: int = Field(2, ge=0, le=100)
    """How often a failed question is tried again before the session pauses."""
    check_frames: bool | None = None
    """Retry bad frames. Left out: if the instrument confirms, and is no faultless simulator."""
    grace_s: float = Field(GRACE_S, gt=0, le=1e5)
    """A scan or a cut may take this long, plus three times what it should."""
    tile_px: int | None = Field(None, ge=256, le=4096)
    """The longest side of the parts in which `targeted` and `uniform` acquire a frame. Left out:
    2048, or 4096 if commands are slow."""
    on_debris: Reaction = "warn"
    on_unchanged: Reaction = "warn"
    on_misses: Literal["full_dose", "warn"] = "warn"

    def applied(self) -> dict[str, Any]:
        """As JSON, without the options of the policies that the session does not use."""
        unused = (each for policy, each in POLICY_OPTIONS.items() if policy != self.policy)
        names = {name for options in unused for name in options.model_fields}
        return self.model_dump(mode="json", exclude=names | DWELLS.keys())


class SessionRequest(SessionSettings):
    dwell_us: Microseconds | None = None
    """In place of `full_scans`: the dwell time on a target. It is rounded to whole scans."""
    background_dwell_us: Microseconds | None = None
    """In place of `background_scans`, and rounded likewise."""
    # A session that was stored without these three only warns.
    on_debris: Reaction = "pause"
    """When debris stays after a sweep. Only an instrument that confirms is paused."""
    on_unchanged: Reaction = "pause"
    """When a second cut in a row leaves the face as it was. The same holds."""
    on_misses: Literal["full_dose", "warn"] = "full_dose"
    """When the audit finds more misses than `miss_rate`. A time budget keeps the dose down."""

    @model_validator(mode="after")
    def _options_fit_the_policy(self) -> Self:
        for policy, options in POLICY_OPTIONS.items():
            for name, field in options.model_fields.items():
                changed = getattr(self, name) != field.get_default(call_default_factory=True)
                if changed and policy != self.policy:
                    raise ValueError(f"{name} is a setting of the {policy} policy only")
        if self.policy == "sparse" and self.scorer:
            raise ValueError("the sparse policy uses no scorer")
        if self.background_dwell_us and self.policy != "targeted":
            raise ValueError("background_dwell_us is a setting of the targeted policy only")
        # A dwell time is checked once the instrument has turned it into scans.
        if not self.dwell_us and self.background_scans > self.full_scans:
            raise ValueError("background_scans is above full_scans")
        if not self.dwell_us and (self.damage_limit_scans or self.full_scans) < self.full_scans:
            raise ValueError("damage_limit_scans is below full_scans")
        if self.check_frames and not (
            self.instrument.confirms or self.instrument.driver == "bridge"
        ):
            raise ValueError("check_frames needs an instrument that confirms")
        return self


class Claim(Request):
    claimant: Name
    """Tells one instrument from another. It stays the same across the instrument's restarts."""


class Failure(Claim):
    reason: str = Field(max_length=2000, pattern=r"^[^\x00]*$")
    pause: bool = False
    """A retry cannot help, so call the operator at once."""


class CutReport(Claim):
    phase: Literal["begun", "done", "failed"]
    reason: str = Field("", max_length=2000, pattern=r"^[^\x00]*$")


class Timing(Request):
    """What an instrument's own clock says of one scan."""

    scan_s: float = Field(ge=0, le=1e7)
    waited_s: float = Field(0.0, ge=0, le=1e7)
    """How long it had stood idle since its last scan, not counting a cut or a pause."""


class Extension(Request):
    slices: int = Field(ge=1, le=MAX_SLICES)
    """The new total."""


class NewDamageLimit(Request):
    scans: DamageLimit


class Usage(Reply):
    """What an image session has spent."""

    questions: int
    lost_exposures: int = 0
    """Questions for which the beam fired, but whose pixels are in no image."""
    mean_scans: float | None
    """Per pixel, over the finished slices."""
    mean_dwell_us: float | None = None
    dwell_us: float | None = None
    background_dwell_us: float | None = None
    """`mean_scans`, and the session's `full_scans` and `background_scans`, as dwell times."""
    instrument_s: float
    """Scanning, `waiting_s` and cutting, lost exposures included."""
    is_measured: bool = False
    """Whether the instrument has timed its scans, as a bridge does. If not, every time here is an
    estimate from the costs that it declared. Cutting always counts as `cut_time_s`."""
    waiting_s: float = 0.0
    """How long the instrument stood idle between scans, where that is measured."""
    uniform_s: float
    """What the finished slices would have taken at the full dose everywhere, with cutting."""
    saved_s: float = 0.0
    """`uniform_s` less `instrument_s`, as of the last finished slice."""
    would_save_s: float | None = None
    """In a trial: an estimate of what adapting would have saved of `uniform_s`."""


class Change(Reply):
    """The scorer and the regions in force from a slice on."""

    slice: int
    at: datetime
    scorer: str | None
    scorer_id: str | None
    always: list[Region]


class SessionInfo(Reply):
    id: str
    name: str | None
    owner: str
    group: str
    kind: str
    is_simulated: bool = False
    """Whether the server plays the instrument itself."""
    state: State
    reason: str | None
    created_at: datetime
    settings: dict[str, Any]
    """The request with every default filled in. A resumed run uses exactly these."""
    scorer_id: str | None
    slices: int
    slices_done: int
    damage_limit_scans: int | None = None
    """The one in force, which an operator may have changed."""
    cut: Cut | None = None
    drift_px: int = 0
    """The drift that the run has found beyond what its instrument declared, and now allows for."""
    flawed_slices: dict[Flaw, list[int]] = Field(default_factory=dict)
    """Those stored with `debris` on them, and those that show the last face `unchanged`."""
    usage: Usage | None = None
    missed_share: MissedShare | None = None
    changes: list[Change] = Field(default_factory=list)
    """To the scorer and the regions of `settings`, oldest first."""


class Question(Rectangle):
    """Scan rows [top, bottom) and columns [a, b) of a slice, `scans` times."""

    id: int
    slice: int
    k: int
    scans: int
    mask: str | None
    """Base64 of `numpy.packbits` over the rectangle's flattened booleans."""
    number: int | None = None
    """Counts questions as the policy asked them: a retry has a new id and the same number."""
    attempt: int = 0
    """How many earlier tries at this number failed."""
    refocus: bool = False
    """The last try was out of focus."""
    sweep: bool = False
    """The face seems to carry debris: clean it before this scan, if the instrument can."""
    status: str = "open"
    """`open`, `claimed`, `answered`, `failed`, or `superseded` by another frame or a new survey."""

    def lit(self) -> np.ndarray:
        """Which pixels of the rectangle the beam visits."""
        if self.mask is None:
            return np.ones(self.shape, bool)
        return unpack_mask(base64.b64decode(self.mask), self.shape)


def unpack_mask(bits: bytes, shape: tuple[int, int]) -> np.ndarray:
    flat = np.unpackbits(np.frombuffer(bits, np.uint8), count=shape[0] * shape[1])
    return flat.reshape(shape).view(bool)


class Batch(Reply):
    state: State
    reason: str | None
    questions: list[Question]
    surface: int | None = None
    """The slice under the beam, if the instrument confirms its cuts."""
    cut: Cut | None = None
    """Set from the start of a cut until its end is confirmed."""
    is_cut_due: bool = False
    """Whether that slice is safe on disk, and another is wanted."""
    face: int | None = None
    """A bridged instrument's. If it ever falls, the server has forgotten cuts: touch nothing."""


class QuestionRecord(Question):
    gain: float | None
    """What the policy expected from the question, in bits less λ × cost."""
    score: float | None
    """The scorer's reading of the answer: the paper's y."""
    answered_at: datetime | None
    failure: str | None = None
    shift_rows: int = 0
    shift_columns: int = 0
    """Where registration placed the answer, counted from where it was aimed."""


class PosteriorInfo(Reply):
    id: int
    slice: int
    tile: int
    """The sector of the frame that it covers, counted in reading order."""
    round: int


class Event(Reply):
    id: int
    at: datetime
    kind: str
    slice: int | None
    message: str
