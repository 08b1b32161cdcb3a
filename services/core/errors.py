"""Refusals. The app turns each into a problem document, in one place."""

import errno


class RefusalError(Exception):
    """The message names the cause, for the user to read."""


class InvalidError(RefusalError):
    pass


class UnknownKeyError(RefusalError):
    pass


class ForbiddenError(RefusalError):
    pass


class NotFoundError(RefusalError):
    pass


class ConflictError(RefusalError):
    pass


class DamagedError(RefusalError):
    """Something that was stored is missing, or fails its checksum."""


class TooLargeError(RefusalError):
    pass


class TooOftenError(RefusalError):
    def __init__(self, message: str, wait_s: int) -> None:
        super().__init__(message)
        self.wait_s = wait_s


class UnavailableError(OSError):
    """The database or the blob store is away. This is no refusal: try the same again."""


def is_full(error: BaseException) -> bool:
    """Whether a disk, a quota or a bucket has no room left."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
