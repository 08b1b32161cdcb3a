"""A benchmark as a job: what is checked when it is asked for, and what it takes from the store."""

from collections.abc import Iterable

from dwellwise.wire.benchmarks import BenchmarkRequest
from models.jobs import JobRow
from models.scorers import ScorerRow
from services.benchmark.table import named_scorers, runnable
from services.core.errors import InvalidError, NotFoundError, TooLargeError
from services.platform.storage.store import Caller, Store, fetch
from services.specimens.stacks import Specimens
from services.training.registry import ScorerRegistry

MOST_PIXELS = 2**30  # the job holds the images and the masks in memory


def checked(
    request: BenchmarkRequest, specimens: Specimens, registry: ScorerRegistry
) -> BenchmarkRequest:
    """Refuses at once what the job would refuse later, and names each scorer by its id."""
    try:
        specimen = specimens.info(request.specimen)
        scorers = named_scorers(request, registry.info)
        specimens.images(specimen.id)
        slices = specimens.slices(specimen.id, specimen.slices, 0)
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
    return request.model_copy(update=ids)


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
