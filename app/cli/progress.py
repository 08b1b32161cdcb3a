"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import Progress


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the share done."""

    with Progress(console=Console(stderr=True)) as progress:
        task = progress.add_task(escape(label), total=1)
        yield lambda share: progress.update(task, completed=share)
