"""Keys, and the two passes that stand in for one in a browser. Only their hashes are stored.

A link's code lands in terminals and logs, so it is short-lived and good only for signing in. It
buys a token. Both have the rights of the key behind them, and end with it.
"""

import hashlib
import hmac
import secrets
import time
from collections.abc import Callable
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, delete, select, update

from dwellwise.wire.access import ADMIN_NAME, DEFAULT_GROUP, Holder, KeyInfo, KeyRequest, NewKey
from models.access import KeyRow, PassRow
from models.base import now
from services.core.errors import ConflictError
from services.platform.storage.database import Transaction
from services.platform.storage.store import Store, fetch

ADMIN = Holder(id=None, name=ADMIN_NAME, role="admin", group=DEFAULT_GROUP)

TRUSTED_S = 1.0
"""How long a replica may go by one reading of a key, which spares an answer a query. A revocation
waits this out before it returns, so from then on no replica admits the key."""

UNUSED_LINK = timedelta(days=1)
USED_LINK = timedelta(minutes=10)  # time to open it in a second browser
TOKEN = timedelta(days=30)


class Keyring:
    def __init__(self, store: Store, admin_key: str, clock: Callable[[], datetime] = now) -> None:
        self._store, self._admin_key, self._clock = store, admin_key.encode(), clock

    def create(self, request: KeyRequest) -> NewKey:
        key = _new_secret()
        group = request.group or (None if request.role == "instrument" else DEFAULT_GROUP)
        row = KeyRow(digest=_hash(key), name=request.name, role=request.role, group=group)
        with self._store.db.write() as db:
            db.add(row)
        return NewKey.model_validate(vars(row) | {"key": key, "revoked_at": None})

    def page(self, limit: int, offset: int) -> list[KeyInfo]:
        query = select(KeyRow).order_by(KeyRow.created_at.desc()).limit(limit).offset(offset)
        with self._store.db.read() as db:
            return [KeyInfo.model_validate(row) for row in db.scalars(query)]

    def revoke(self, id: str) -> KeyInfo:
        with self._store.db.write() as db:
            row = fetch(db, KeyRow, id, lock=True)
            row.revoked_at = row.revoked_at or self._clock()
        time.sleep(TRUSTED_S)
        return KeyInfo.model_validate(row)

    def reinstate(self, id: str) -> KeyInfo:
        with self._store.db.write() as db:
            if (row := fetch(db, KeyRow, id, lock=True)).revoked_at:
                raise ConflictError(f"the key of {row.name} was revoked; make a new one")
            row.is_suspended = False
        return KeyInfo.model_validate(row)

    def stamp(self, key_id: str | None) -> str | None:
        """For signing what must end with a key: None once it has. The server's own has no id."""
        if key_id is None:
            return self._admin_hash("stamp")
        with self._store.db.read() as db:
            key = db.get(KeyRow, key_id)
        return key.digest if key and _if_valid(key) else None

    def is_admin_key(self, secret: str) -> bool:
        """The secret is a header's value, which HTTP servers decode as Latin-1."""
        return hmac.compare_digest(secret.encode("latin-1"), self._admin_key)

    def holder(self, secret: str) -> Holder | None:
        """Of a stored key, or of a token."""
        with self._store.db.read() as db:
            if key := db.scalar(select(KeyRow).filter_by(digest=_hash(secret))):
                return _if_valid(key)
            return _behind(db, db.scalar(select(PassRow).where(self._is(secret, is_link=False))))

    def new_token(self, holder: Holder) -> str:
        return self._new_pass(holder, TOKEN, is_link=False)

    def end_token(self, token: str) -> None:
        with self._store.db.write() as db:
            if (row := db.scalar(select(PassRow).where(self._is(token, is_link=False)))) is None:
                return
            db.delete(row)
        time.sleep(TRUSTED_S)

    def new_link(self, holder: Holder = ADMIN) -> str:
        """Relative to the server's URL. A browser never sends a URL's fragment."""
        return f"/#sign-in={self._new_pass(holder, UNUSED_LINK, is_link=True)}"

    def redeem(self, code: str) -> Holder | None:
        is_it, soon = self._is(code, is_link=True), self._clock() + USED_LINK
        with self._store.db.read() as db:
            holder = _behind(db, db.scalar(select(PassRow).where(is_it)))
        if holder:
            with self._store.db.write() as db:
                unused = update(PassRow).where(is_it, PassRow.expires_at > soon)
                db.execute(unused.values(expires_at=soon))
        return holder

    def _new_pass(self, holder: Holder, life: timedelta, is_link: bool) -> str:
        secret, at = _new_secret(), self._clock()
        digest = _hash(secret) if holder.id else self._admin_hash(secret)
        with self._store.db.write() as db:
            db.execute(delete(PassRow).where(PassRow.expires_at < at))
            db.add(PassRow(digest=digest, key_id=holder.id, is_link=is_link, expires_at=at + life))
        return secret

    def _is(self, secret: str, is_link: bool) -> ColumnElement[bool]:
        is_known = PassRow.digest.in_((_hash(secret), self._admin_hash(secret)))
        return is_known & (PassRow.is_link == is_link) & (PassRow.expires_at > self._clock())

    def _admin_hash(self, secret: str) -> str:
        """Once the server's key has changed, its passes are no longer found."""
        return hmac.new(self._admin_key, secret.encode(), "sha256").hexdigest()


def _new_secret() -> str:
    """The prefix lets a log or a secret scanner tell it from an id."""
    return f"dw_{secrets.token_urlsafe(24)}"


def _hash(secret: str) -> str:
    """The secrets are random and long, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _behind(db: Transaction, found: PassRow | None) -> Holder | None:
    if found is None:
        return None
    return _if_valid(fetch(db, KeyRow, found.key_id)) if found.key_id else ADMIN


def _if_valid(key: KeyRow) -> Holder | None:
    return None if key.revoked_at or key.is_suspended else Holder.model_validate(key)
