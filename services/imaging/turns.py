"""Sessions take turns to step. Many at once fight over the GIL, and slow every request."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

LONGEST_WAIT_S = 1.0  # a long step holds up no other session

_TURNS = threading.Semaphore(max((os.cpu_count() or 1) // 2, 1))


@contextmanager
def in_turn() -> Iterator[None]:
    with ExitStack() as stack:
        if _TURNS.acquire(timeout=LONGEST_WAIT_S):
            stack.callback(_TURNS.release)
        yield
