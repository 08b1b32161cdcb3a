"""The job that trains a scorer from a specimen."""

from collections.abc import Iterable, Iterator

import numpy as np
from sqlalchemy import update

from dwellwise import npy
from dwellwise.wire.scorers import ScorerRequest
from models.jobs import JobRow
from models.scorers import ScorerRow
from services.arrays import pack
from services.errors import InvalidError
from services.geometry import split_frame
from services.noise import paper_noise
from services.scorers.base import BACKGROUND, TARGET, UNKNOWN, Progress, TrainingSet
from services.scorers.catalogue import KINDS
from services.specimens import Specimens
from services.storage.store import Store

MOST_PIXELS = 2**26  # more than training has the time to look at; bounds its memory
SMALLEST_SIDE = 64


def classify(values: np.ndarray, request: ScorerRequest) -> np.ndarray:
    """Mask values as `TARGET`, `BACKGROUND` or `UNKNOWN`."""
    targets, background = request.target_labels, request.background_labels
    is_target = np.isin(values, targets) if targets else ~np.isin(values, [0, *(background or ())])
    is_background = np.isin(values, background) if background else True
    return np.select([is_target, is_background], [TARGET, BACKGROUND], UNKNOWN).astype(np.int8)


def check_trainable(specimens: Specimens, request: ScorerRequest) -> None:
    info = specimens.info(request.specimen)
    specimens.images(info.id)
    if min(info.height, info.width) < SMALLEST_SIDE:
        raise InvalidError(f"training needs slices of at least {SMALLEST_SIDE} pixels a side")
    values = sorted(set().union(*specimens.labels(info.id).values()))
    if not values:
        raise InvalidError("the specimen has no masks to learn from")
    found, held = classify(np.array(values), request), f"they hold only the values {values[:20]}"
    if TARGET not in found:
        raise InvalidError(f"the masks are empty of targets: {held}")
    if BACKGROUND not in found:
        raise InvalidError(f"the masks mark no background: {held}")


def train_scorer(store: Store, job: JobRow, progress: Progress) -> None:
    request = ScorerRequest.model_validate(job.request)
    images, labels = zip(*_sample(_labelled_tiles(Specimens(store), request)), strict=True)
    if all(image.min() == image.max() for image in images):
        raise InvalidError("the labelled images are blank")
    data = TrainingSet(
        images=[image.astype(np.float32) for image in images],
        labels=list(labels),
        noise=request.noise or paper_noise(max(images, key=np.std)),
        effort=request.effort,
    )
    scorer = KINDS[request.kind].train(data, progress)
    key = store.blobs.put("scorers", pack(scorer.to_arrays()))
    with store.db.write() as db:
        trained = update(ScorerRow).filter_by(job_id=job.id)
        db.execute(trained.values(blob=key, summary=scorer.summary()))


Tile = tuple[np.ndarray, np.ndarray]


def _labelled_tiles(specimens: Specimens, request: ScorerRequest) -> Iterator[Tile]:
    images = specimens.images(request.specimen)
    for index in specimens.labels(request.specimen):
        image, mask = images[index], npy.loads(specimens.get(request.specimen, "mask", index))
        for tile in split_frame(image.shape[0], image.shape[1], 1):
            labels = classify(mask[tile.area], request)
            if (labels != UNKNOWN).any():
                yield image[tile.area].copy(), labels


def _sample(tiles: Iterable[Tile]) -> list[Tile]:
    """At most `MOST_PIXELS` of the tiles, in order, favouring those that hold targets."""
    rng = np.random.default_rng(0)
    kept: dict[float, Tile] = {}
    for image, labels in tiles:
        kept[rng.exponential(1 if TARGET in labels else 10)] = image, labels
        if sum(each.size for each, _ in kept.values()) > MOST_PIXELS:
            with_targets = [rank for rank, (_, each) in kept.items() if TARGET in each]
            del kept[max(kept.keys() - with_targets[:1])]
    return list(kept.values())
