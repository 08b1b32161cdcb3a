"""A benchmark as a job: what is checked when it is ordered, and what it takes from the store."""

from collections.abc import Iterable

from dwellwise.wire.benchmarks import BenchmarkRequest
from dwellwise.wire.scorers import JobInfo
from models.jobs import JobRow
from models.scorers import ScorerRow
from services.benchmark.table import named_scorers, runnable
from services.errors import InvalidError, NotFoundError, TooLargeError
from services.service import Service
from services.storage.store import Caller, Store, fetch

MOST_PIXELS = 2**30  # the job holds the images and the masks in memory


def order_benchmark(service: Service, caller: Caller, request: BenchmarkRequest) -> JobInfo:
    try:
        specimen = service.specimens.info(request.specimen)
        scorers = named_scorers(request, service.library.info)
        service.specimens.images(specimen.id)
        slices = service.specimens.slices(specimen.id, specimen.slices, 0)
    except NotFoundError as error:
        raise InvalidError(str(error)) from error
    if not scorers:
        raise InvalidError("name a scorer in `svm` or `neural`")
    runnable(request.only, scorers)
    if not all(each.has_mask for each in slices):
        raise InvalidError("a benchmark needs a mask for every slice; paint does not count")
    if specimen.slices * specimen.height * specimen.width > MOST_PIXELS:
        raise TooLargeError(f"a benchmark job takes at most {MOST_PIXELS:,} pixels")
    ids = {kind: scorer.id for kind, scorer in scorers.items()}
    return service.jobs.submit(caller, "benchmark", request.model_copy(update=ids))


def copy_scorers(source: Store, target: Store, ids: Iterable[str], owner: Caller) -> None:
    """Under the same ids."""
    for id in ids:
        with source.db.read() as db:
            scorer = fetch(db, ScorerRow, id)
        assert scorer.blob
        copy = ScorerRow(
            **{name: getattr(scorer, name) for name in ("id", "name", "kind", "pixel_size_nm")},
            summary=scorer.summary,
            blob=target.blobs.put("scorers", source.blobs.get(scorer.blob)),
            job=JobRow(kind="train", request=scorer.settings, state="finished", **vars(owner)),
            **vars(owner),
        )
        with target.db.write() as db:
            db.add(copy)
