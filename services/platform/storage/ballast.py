"""A file that holds a little of the disk in hand, for when something else has filled the rest.

Starting a server, pausing a run and deleting one all need a write. Each is given room from here.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

SIZE = 2**23
RATION = 2**20


class Ballast:
    def __init__(self, data_dir: Path) -> None:
        self._path = data_dir / "ballast"

    def give_way(self) -> None:
        with suppress(FileNotFoundError):
            if shutil.disk_usage(self._path).free < RATION:
                os.truncate(self._path, max(self._path.stat().st_size - RATION, 0))

    def refill(self) -> None:
        with suppress(OSError), self._path.open("ab") as file:
            if (lacking := SIZE - file.tell()) > 0 and shutil.disk_usage(
                self._path
            ).free > 2 * SIZE:
                file.write(os.urandom(lacking))  # zeros would take no room on a compressing disk
