"""Signing a browser in and out."""

from fastapi import Request

from app.http.access import VIEWERS, allow, guarded_router
from app.http.routes.common import TheHolder, TheKeyring
from dwellwise.wire.base import Reply

router = guarded_router(tags=["signing in"])


class Token(Reply):
    token: str
    """Serves as its key does for 30 days, or until that key is revoked or changed."""


class Link(Reply):
    link: str
    """Relative to the server's URL."""


@router.post("/sign-in")
@allow(VIEWERS, recorded="never")
def sign_in(holder: TheHolder, keyring: TheKeyring) -> Token:
    """Trade a key, or a link's code in its place, for a token that a browser may keep."""
    return Token(token=keyring.new_token(holder))


@router.delete("/sign-in", status_code=204)
@allow(VIEWERS, recorded="never")
def sign_out(request: Request, keyring: TheKeyring) -> None:
    """End the token that sends this. A key is left as it is."""
    keyring.end_token(request.state.secret)


@router.post("/sign-in-links", status_code=201)
@allow(VIEWERS)
def create_link(holder: TheHolder, keyring: TheKeyring) -> Link:
    """A link with the caller's rights. It lasts for a day, or for ten minutes once it is used."""
    return Link(link=keyring.new_link(holder))
