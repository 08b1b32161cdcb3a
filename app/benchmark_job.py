"""The benchmark job. It plays against a server of its own, so the facility's sees no load."""

import secrets
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import SecretStr

from app.settings import Settings
from dwellwise import Client, DwellwiseError, npy
from dwellwise.wire.benchmarks import BenchmarkRequest
from services.benchmark.job import copy_scorers
from services.benchmark.table import named_scorers
from services.core.errors import InvalidError
from services.core.progress import Progress
from services.core.stored import as_stored
from services.platform.jobs.files import keep_file, move_into_zip
from services.platform.jobs.kinds import Job
from services.platform.storage.store import Caller, Store
from services.specimens.stacks import Specimens
lazy from app.server import serving_in_background
lazy from services.benchmark.suite import Suite, run_suite


def run_benchmark(store: Store, job: Job, progress: Progress) -> dict[str, Any]:
    request, specimens = as_stored(BenchmarkRequest, job.request), Specimens(store)
    images, size = (
        specimens.images(request.specimen),
        specimens.info(request.specimen).pixel_size_nm,
    )
    masks = [npy.loads(specimens.get(request.specimen, "mask", n)) > 0 for n in range(len(images))]
    with TemporaryDirectory() as folder:
        out, key = Path(folder, "benchmark"), secrets.token_urlsafe()
        out.mkdir()
        # Unlike the constructor, this reads no variable that would lead to the facility's store.
        own = Settings.model_construct(data_dir=Path(folder), port=0, api_key=SecretStr(key))
        with serving_in_background(own) as url, Client(url, key) as client:
            private = Store(own.location())
            with closing(private.db):
                ids = filter(None, (request.svm, request.neural))
                copy_scorers(store, private, ids, Caller("admin", "default"))
            scorers = named_scorers(request, client.scorer)
            try:
                table = run_suite(
                    client, Suite(images, masks, size, scorers, request), out, progress
                )
            except DwellwiseError as error:
                raise InvalidError(str(error)) from error
        move_into_zip(out, archive := out.with_suffix(".zip"))
        return keep_file(store.blobs, job, archive) | {"table": table}
