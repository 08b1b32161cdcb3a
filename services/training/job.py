"""The job that trains a scorer from a specimen."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from sqlalchemy import select, update

from dwellwise import npy
from dwellwise.wire.scorers import ScorerRequest
from models.jobs import JobRow
from models.labels import LessonRow
from models.scorers import ScorerRow
from services.core.arrays import pack, unpack
from services.core.errors import InvalidError
from services.core.geometry import split_frame
from services.core.progress import Progress
from services.core.stored import as_stored
from services.numerics.noise import paper_noise
from services.numerics.scorers.base import TARGET, UNKNOWN, TrainingSet
from services.numerics.scorers.catalogue import KINDS, builtin_scorer
from services.platform.jobs.attempts import current
from services.platform.storage.store import Store
from services.specimens.labels import classify, from_paint
from services.specimens.paint import Paint
from services.specimens.stacks import Specimens

MOST_PIXELS = 2**26  # more than training has the time to look at; bounds its memory
SMALLEST_SIDE = 64


def check_trainable(specimens: Specimens, request: ScorerRequest) -> None:
    info = specimens.info(request.specimen)
    specimens.images(info.id)
    if min(info.height, info.width) < SMALLEST_SIDE:
        raise InvalidError(f"training needs slices of at least {SMALLEST_SIDE} pixels a side")


def train_scorer(store: Store, job: JobRow, progress: Progress) -> None:
    request = as_stored(ScorerRequest, job.request)
    with store.db.read() as db:
        query = select(LessonRow).filter_by(job_id=job.id).order_by(LessonRow.number)
        lessons = db.scalars(query).all()
    examples = _sample(_labelled_sectors(Specimens(store), request, lessons))
    if all(image.min() == image.max() for image, _ in examples):
        raise InvalidError("the labelled images are blank")
    # Around a marked patch the dose is low, and its noise would pass for a wide grey range.
    noise = request.noise or paper_noise(
        np.concatenate([each.ravel()[::7] for each, _ in examples])
    )
    marked = list(_marked_patches(lessons))
    images, labels = zip(*examples, *marked, strict=True)
    data = TrainingSet(
        images=[image.astype(np.float32) for image in images],
        labels=list(labels),
        noise=noise,
        effort=request.effort,
        marks=len(marked),
        # It already knows noise, hazards and outlines, which leaves the steps for the tissue.
        start=builtin_scorer("neural").to_arrays() if request.kind == "neural" else None,
    )
    scorer = KINDS[request.kind].train(data, progress)
    key = store.blobs.put("scorers", pack(scorer.to_arrays()))
    summary = scorer.summary() | {"marked_tiles": len(marked)}
    with store.db.write() as db:
        if current(db, job):
            trained = update(ScorerRow).filter_by(job_id=job.id)
            db.execute(trained.values(blob=key, summary=summary))


type Example = tuple[np.ndarray, np.ndarray]
"""An image and its labels."""


def _labelled_sectors(
    specimens: Specimens, request: ScorerRequest, lessons: Sequence[LessonRow]
) -> Iterator[Example]:
    """Where a slice has both a mask and paint, the paint is a correction."""
    images = specimens.images(request.specimen)
    for lesson in lessons:
        if (index := lesson.slice) is None:
            continue
        image = images[index]
        mask = (
            npy.loads(specimens.get(request.specimen, "mask", index)) if lesson.has_mask else None
        )
        paint = Paint(image.shape, lesson.arrays) if lesson.arrays else None
        for sector in split_frame(image.shape[0], image.shape[1], 1):
            labels = np.full(sector.shape, UNKNOWN, np.int8)
            if mask is not None:
                labels = classify(
                    mask[sector.area], request.target_labels, request.background_labels
                )
            if paint is not None:
                np.copyto(
                    labels, painted := from_paint(paint.read(sector)), where=painted != UNKNOWN
                )
            if (labels != UNKNOWN).any():
                yield image[sector.area].copy(), labels


def _marked_patches(lessons: Sequence[LessonRow]) -> Iterator[Example]:
    for lesson in lessons:
        if lesson.slice is None and lesson.arrays:
            arrays = unpack(lesson.arrays)
            yield arrays["image"], from_paint(arrays["paint"])


def _sample(examples: Iterable[Example]) -> list[Example]:
    """At most `MOST_PIXELS` of the examples, in order, favouring those that hold targets."""
    rng = np.random.default_rng(0)
    kept: dict[float, Example] = {}
    for image, labels in examples:
        kept[rng.exponential(1 if TARGET in labels else 10)] = image, labels
        if sum(each.size for each, _ in kept.values()) > MOST_PIXELS:
            with_targets = [rank for rank, (_, each) in kept.items() if TARGET in each]
            del kept[max(kept.keys() - with_targets[:1])]
    return list(kept.values())
