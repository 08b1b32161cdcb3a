"""Blobs in a bucket of an S3-compatible store."""

import errno
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from obstore.exceptions import GenericError, PermissionDeniedError, UnauthenticatedError
from obstore.store import S3Store
lazy from obstore.store import S3Credential

from services.core.errors import UnavailableError
from services.platform.storage.blobs import BlobStore

# Callers wait out anything longer, so that no request holds a thread for the whole outage.
RETRIED_FOR = timedelta(seconds=3)
SLOWEST_TRANSFER = timedelta(seconds=60)

# The library passes on only the text of a reply. These are the words of Ceph, MinIO and others.
FULL = re.compile(
    r"507 Insufficient|<Code>\w*(Quota|StorageFull|InsufficientStorage|InsufficientCapacity)\w*<"
    r"|(?i:storage cap exceeded)"
)
SKEWED = "RequestTimeTooSkewed"
REFUSED = re.compile("401 Unauthorized|403 Forbidden")  # a refused listing has no type of its own


@dataclass(frozen=True)
class Bucket:
    endpoint: str
    name: str
    """May go on with a folder: `bucket/folder`."""
    region: str
    access_key: str = field(repr=False)
    secret_key: str = field(repr=False)

    def credential(self) -> S3Credential:
        return {
            "access_key_id": self.access_key,
            "secret_access_key": self.secret_key,
            "expires_at": None,
        }


class S3Blobs(BlobStore):
    def __init__(self, bucket: Bucket) -> None:
        name, _, prefix = bucket.name.partition("/")
        self._s3 = S3Store(
            name,
            prefix=prefix or None,
            # Of the two settings for an endpoint, this one outranks every `AWS_*` variable.
            aws_endpoint_url_s3=bucket.endpoint,
            region=bucket.region,
            virtual_hosted_style_request=False,
            disable_bulk_delete=True,  # some providers lack that call
            # A provider replaces the library's own search, which ends at a metadata service.
            credential_provider=bucket.credential,
            client_options={
                "allow_http": bucket.endpoint.startswith("http://"),
                "timeout": SLOWEST_TRANSFER,
            },
            retry_config={
                "max_retries": 10,
                "retry_timeout": RETRIED_FOR,
                "backoff": {
                    "init_backoff": RETRIED_FOR / 30,
                    "max_backoff": RETRIED_FOR / 3,
                    "base": 2,
                },
            },
        )

    def _write(self, key: str, packed: bytes) -> None:
        with _reaching():  # in one request, since a crash would leave the parts of several behind
            self._s3.put(key, packed, use_multipart=False)

    def _read(self, key: str) -> bytes:
        with _reaching():
            return self._s3.get(key).bytes().to_bytes()

    def holds_any(self, folder: str) -> bool:
        with _reaching():
            return any(self._s3.list(folder, chunk_size=1))

    def delete(self, key: str) -> None:
        with _reaching():
            self._s3.delete(key)

    def delete_folder(self, folder: str) -> None:
        with _reaching():
            for page in self._s3.list(folder, chunk_size=1000):
                self._s3.delete([each["path"] for each in page])

    def free_bytes(self) -> int:
        """The S3 protocol has no way to ask."""
        return sys.maxsize


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (GenericError, PermissionDeniedError, UnauthenticatedError) as error:
        raise _by_its_cause(error) from error


def _by_its_cause(error: Exception) -> OSError:
    if FULL.search(str(error)):
        return OSError(errno.ENOSPC, "the S3 store is full, or its quota is used up")
    if SKEWED in str(error):
        return UnavailableError(
            "the S3 store refuses requests because this machine's clock differs from its own"
        )
    if isinstance(error, GenericError) and not REFUSED.search(str(error)):
        return UnavailableError(f"cannot reach the S3 store: {error}".splitlines()[0])
    return PermissionError(
        "the S3 store refuses this key; check DWELLWISE_S3_ACCESS_KEY, DWELLWISE_S3_SECRET_KEY "
        "and the bucket's policy"
    )
