"""What every wire type shares, and the API's limits."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

MAX_QUESTION_PIXELS = 2**24
MAX_FRAME_SIDE = 32_768
MAX_SLICES = 100_000
MAX_SCANS = 50_000

Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]
Side = Annotated[int, Field(ge=1, le=MAX_FRAME_SIDE)]
Scans = Annotated[int, Field(ge=1, le=MAX_SCANS)]
Nanometres = Annotated[float, Field(gt=0, le=1e9)]


class Request(BaseModel):
    """Refuses unknown fields: a misspelt setting must not pass for its default."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class Reply(BaseModel):
    """Ignores unknown fields, so that a client outlives a server upgrade."""

    model_config = ConfigDict(frozen=True, from_attributes=True, use_attribute_docstrings=True)


class Rectangle(Reply):
    """Rows [top, bottom) and columns [a, b), in pixels."""

    top: int
    bottom: int
    a: int
    b: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.b - self.a


class Problem(Reply):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
