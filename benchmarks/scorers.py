"""What the benchmarks of the targeted policy share: labelled stacks, and a server's scorer."""

from functools import cache
from pathlib import Path

import numpy as np

from dwellwise import Client
from services.core.arrays import Arrays, unpack
from services.files import open_stack

type Stack = tuple[np.ndarray, np.ndarray]


@cache
def load(folder: Path) -> Stack:
    images, masks = (np.array(list(open_stack(folder / part))) for part in ("images", "masks"))
    return images, masks > 0


def weights_of(client: Client, scorer: str) -> Arrays:
    path = f"/scorers/{client.connection.get(f'/scorers/{scorer}')['id']}/weights"
    return unpack(client.connection.request("GET", path).content)
