"""Keys, and the record of who did what."""

from typing import Annotated

from fastapi import Query

from app.http.access import ADMINS, INSTRUMENT, VIEWERS, allow, guarded_router
from app.http.routes.common import (
    LARGEST_INTEGER,
    Limit,
    Offset,
    TheHolder,
    TheKeyring,
    TheServices,
)
from dwellwise.wire.access import Action, Holder, KeyInfo, KeyRequest, NewKey
from dwellwise.wire.base import Name
from services.platform.access.actions import actions

router = guarded_router(tags=["access"])

Before = Annotated[
    int | None, Query(ge=0, le=LARGEST_INTEGER, description="The last id of the last page")
]


@router.get("/me")
@allow(VIEWERS | INSTRUMENT)
async def read_holder(holder: TheHolder) -> Holder:
    """Whom the caller's key stands for."""
    return holder


@router.post("/keys", status_code=201)
@allow(ADMINS)
def create_key(body: KeyRequest, keyring: TheKeyring) -> NewKey:
    return keyring.create(body)


@router.get("/keys")
@allow(ADMINS)
def list_keys(keyring: TheKeyring, limit: Limit = 100, offset: Offset = 0) -> list[KeyInfo]:
    """Newest first, revoked ones included."""
    return keyring.page(limit, offset)


@router.post("/keys/{id}/revoke")
@allow(ADMINS)
def revoke_key(id: str, keyring: TheKeyring) -> KeyInfo:
    """Takes a second. From its reply on, no replica admits the key, its links or its tokens."""
    return keyring.revoke(id)


@router.post("/keys/{id}/reinstate")
@allow(ADMINS)
def reinstate_key(id: str, keyring: TheKeyring) -> KeyInfo:
    """Vouch that a key which a restore suspended was not revoked after the backup."""
    return keyring.reinstate(id)


@router.get("/actions")
@allow(VIEWERS)
def list_actions(
    services: TheServices,
    who: Name | None = None,
    subject: Name | None = None,
    before: Before = None,
    limit: Limit = 100,
) -> list[Action]:
    """Who started, changed or deleted what, newest first."""
    return actions(services.store, who, subject, before, limit)
