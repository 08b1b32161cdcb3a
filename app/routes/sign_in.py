"""Signing a browser in."""

from fastapi import APIRouter, Request

from dwellwise.wire.base import Reply

router = APIRouter(tags=["signing in"])


class Token(Reply):
    token: str
    """Serves as a bearer key for 30 days, or until the server's key changes."""


class Link(Reply):
    link: str
    """Relative to the server's URL."""


@router.post("/sign-in")
async def sign_in(request: Request) -> Token:
    """Trade the key, or a link's code in its place, for a token that a browser may keep."""
    return Token(token=request.app.state.keyring.new_token())


@router.post("/sign-in-links", status_code=201)
async def create_link(request: Request) -> Link:
    """A link such as `serve` prints. It lasts for a day, or for ten minutes once it is used."""
    return Link(link=request.app.state.keyring.new_link())
