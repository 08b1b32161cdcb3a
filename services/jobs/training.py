"""The job that trains a scorer from a specimen."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from sqlalchemy import select, update

from dwellwise import npy
from dwellwise.wire.scorers import ScorerRequest
from models.jobs import JobRow
from models.labels import LessonRow
from models.scorers import ScorerRow
from services.arrays import pack, unpack
from services.errors import InvalidError
from services.geometry import split_frame
from services.jobs.record import current
from services.noise import paper_noise
from services.scorers.base import TARGET, UNKNOWN, Progress, TrainingSet
from services.scorers.catalogue import KINDS
from services.specimens import Specimens
from services.storage.store import Store
from services.workflow.labels import classify, from_paint

MOST_PIXELS = 2**26  # more than training has the time to look at; bounds its memory
SMALLEST_SIDE = 64


def check_trainable(specimens: Specimens, request: ScorerRequest) -> None:
    info = specimens.info(request.specimen)
    specimens.images(info.id)
    if min(info.height, info.width) < SMALLEST_SIDE:
        raise InvalidError(f"training needs slices of at least {SMALLEST_SIDE} pixels a side")


def train_scorer(store: Store, job: JobRow, progress: Progress) -> None:
    request = ScorerRequest.model_validate(job.request)
    with store.db.read() as db:
        query = select(LessonRow).filter_by(job_id=job.id).order_by(LessonRow.number)
        lessons = db.scalars(query).all()
    tiles = _sample(_labelled_tiles(Specimens(store), request, lessons))
    if all(image.min() == image.max() for image, _ in tiles):
        raise InvalidError("the labelled images are blank")
    # Around a marked tile the dose is low, and its noise would pass for a wide grey range.
    noise = request.noise or paper_noise(max((image for image, _ in tiles), key=np.std))
    marked = list(_marked_tiles(lessons))
    images, labels = zip(*tiles, *marked, strict=True)
    data = TrainingSet(
        images=[image.astype(np.float32) for image in images],
        labels=list(labels),
        noise=noise,
        effort=request.effort,
        marks=len(marked),
    )
    scorer = KINDS[request.kind].train(data, progress)
    key = store.blobs.put("scorers", pack(scorer.to_arrays()))
    summary = scorer.summary() | {"marked_tiles": len(marked)}
    with store.db.write() as db:
        if current(db, job):
            trained = update(ScorerRow).filter_by(job_id=job.id)
            db.execute(trained.values(blob=key, summary=summary))


Tile = tuple[np.ndarray, np.ndarray]


def _labelled_tiles(
    specimens: Specimens, request: ScorerRequest, lessons: Sequence[LessonRow]
) -> Iterator[Tile]:
    """Where a slice has both a mask and paint, the paint is a correction."""
    images = specimens.images(request.specimen)
    for lesson in lessons:
        if (index := lesson.slice) is None:
            continue
        image = images[index]
        mask = (
            npy.loads(specimens.get(request.specimen, "mask", index)) if lesson.has_mask else None
        )
        paint = unpack(lesson.arrays)["paint"] if lesson.arrays else None
        for tile in split_frame(image.shape[0], image.shape[1], 1):
            labels = np.full(tile.shape, UNKNOWN, np.int8)
            if mask is not None:
                labels = classify(mask[tile.area], request.target_labels, request.background_labels)
            if paint is not None:
                np.copyto(labels, painted := from_paint(paint[tile.area]), where=painted != UNKNOWN)
            if (labels != UNKNOWN).any():
                yield image[tile.area].copy(), labels


def _marked_tiles(lessons: Sequence[LessonRow]) -> Iterator[Tile]:
    for lesson in lessons:
        if lesson.slice is None and lesson.arrays:
            arrays = unpack(lesson.arrays)
            yield arrays["image"], from_paint(arrays["paint"])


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
