"""The process's log on standard error: one line a record, with secrets masked."""

import logging
import os
import queue
import re
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import structlog
from structlog.typing import EventDict, Processor

from services.platform import meters

BACKLOG = 10_000  # lines
LAST_WORDS_S = 1.0
MASK = "***"
SECRET_VARIABLE = re.compile(r"(DWELLWISE_|AWS_|PG)\w*(KEY|SECRET|TOKEN|PASSWORD|WEBHOOK_URL)")
SECRET_PLACE = re.compile(
    r"(://[^\s:/@]*:)[^\s@]+(?=@)|(Bearer |password=|/downloads/)[^\s'\"&]+|(dw_)[\w-]{32}"
)

_secrets: set[str] = set()


def start(level: str | None = None) -> None:
    """A person at a terminal gets warnings as text, and a collector gets more, as JSON."""
    at_terminal = sys.stderr.isatty()
    for name, value in os.environ.items():
        if SECRET_VARIABLE.fullmatch(name):
            hide(value)
    steps: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.ExtraAdder(),
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper("iso"),
        structlog.processors.format_exc_info,
        structlog.stdlib.ProcessorFormatter.remove_processors_meta,
        partial(_each_text, _masked),
    ]
    if at_terminal:
        steps += [partial(_each_text, _inert), structlog.dev.ConsoleRenderer(colors=False)]
    else:
        steps.append(structlog.processors.JSONRenderer())
    handler = _Unhurried()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processors=steps))
    # Libraries get no further than warnings: below that, httpx logs the webhook's address.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for ours in ("app", "services", "dwellwise"):
        logging.getLogger(ours).setLevel((level or ("warning" if at_terminal else "info")).upper())


def hide(secret: str) -> None:
    """Mask this text wherever it turns up."""
    if secret := secret.strip():
        _secrets.add(secret)


def _masked(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, MASK)
    return SECRET_PLACE.sub(lambda found: "".join(found.groups("")) + MASK, text)


def _inert(text: str) -> str:
    """Later lines are indented, so that none passes for a record of its own."""
    spelt = re.sub(r"[^ -~\n]", lambda c: c[0] if c[0].isprintable() else ascii(c[0])[1:-1], text)
    return spelt.replace("\n", "\n    ")


def _each_text(change: Callable[[str], str], _: object, __: str, fields: EventDict) -> EventDict:
    return {
        name: value if isinstance(value, int | float | None) else change(str(value))
        for name, value in fields.items()
    }


class _Unhurried(logging.Handler):
    """Drops lines once its reader is far behind: a full pipe must not stop a microscope."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str] = queue.Queue(BACKLOG)
        threading.Thread(target=self._write, name="log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._lines.put_nowait(self.format(record))
        except queue.Full:
            meters.LOST_LINES.inc()
        except Exception:
            self.handleError(record)

    def flush(self) -> None:
        """`logging` calls it at exit."""
        deadline = time.monotonic() + LAST_WORDS_S
        while self._lines.unfinished_tasks and time.monotonic() < deadline:
            time.sleep(0.005)

    def _write(self) -> None:
        while True:
            line = f"{self._lines.get()}\n".encode(errors="replace")
            # Past `sys.stderr`, whose lock a blocked thread would hold through the exit.
            with suppress(OSError):
                while line:
                    line = line[os.write(2, line) :]
            self._lines.task_done()
