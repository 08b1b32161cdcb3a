"""The admin key, the files that hold it, and signing a browser in."""

import hashlib
import secrets
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from itsdangerous import TimestampSigner

from app.settings import Settings

UNUSED_LINK_S = 24 * 3600
USED_LINK_S = 600  # time to open it in a second browser
TOKEN_S = 30 * 24 * 3600


def admin_key(settings: Settings) -> str:
    """The configured key, or the one made at this data folder's first start."""
    if settings.api_key:
        return settings.api_key.get_secret_value()
    path = settings.data_dir / "api-key"
    if not path.exists() or not path.read_text().strip():
        write_private(path, secrets.token_urlsafe(32))
    return path.read_text().strip()


def write_private(path: Path, text: str) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A temporary file is readable by its owner alone from the moment that it exists.
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(text)
    Path(file.name).replace(path)


class Keyring:
    """The admin key, and the two things that stand in for it in a browser.

    A link's code lands in terminals and logs, so it is short-lived and good only for signing in.
    A browser's token is signed with the key, so it outlives a restart but not a change of key.
    """

    def __init__(self, key: str, clock: Callable[[], float] = time.time) -> None:
        self._key, self._clock = key, clock
        self._signer = TimestampSigner(key, salt="browser", digest_method=hashlib.sha256)
        self._expiries: dict[str, float] = {}

    def admits(self, secret: str) -> bool:
        is_key = secrets.compare_digest(secret.encode("latin-1"), self._key.encode())
        return is_key or self._signer.validate(secret, max_age=TOKEN_S)

    def new_token(self) -> str:
        return self._signer.sign(secrets.token_urlsafe(8)).decode()

    def new_link(self) -> str:
        """Relative to the server's URL. A browser never sends a URL's fragment."""
        code = secrets.token_urlsafe(16)
        self._expiries[code] = self._clock() + UNUSED_LINK_S
        return f"/#sign-in={code}"

    def redeem(self, code: str) -> bool:
        if (expiry := self._expiries.get(code, 0)) < self._clock():
            return False
        self._expiries[code] = min(expiry, self._clock() + USED_LINK_S)
        return True
