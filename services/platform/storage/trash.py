"""Deletes blobs so that a kill leaves none behind. The database lists them until they are gone.

Nothing is ever deleted merely because no row names it: the database may be an older copy.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import batched

from sqlalchemy import delete, select, update

from models.leases import ReplicaRow
from models.stores import TrashRow
from services.core.errors import UnavailableError, is_full
from services.platform.storage.blobs import BlobStore
from services.platform.storage.database import Database, Transaction

type Edit = Callable[[Transaction], object]


class Trash:
    def __init__(self, db: Database, blobs: BlobStore, replica_id: str) -> None:
        self._db, self._blobs, self._replica_id = db, blobs, replica_id
        self._is_shrunk = False

    def erase(self, check: Callable[[Transaction], list[str]], remove_rows: Edit) -> None:
        """`check` may refuse, and else gives the keys and folders that go with the rows."""
        paths: list[str] = []

        def commit() -> None:
            nonlocal paths
            with self._db.write() as db:
                paths = check(db)
                remove_rows(db)
                for path in paths:
                    db.merge(TrashRow(path=path, replica_id=None))

        try:
            commit()
        except OSError as error:
            if not is_full(error):
                raise
            for path in paths:  # deleting many rows takes room, which only their blobs can give
                self._delete(path)
            commit()
        self._is_shrunk = False
        with suppress(UnavailableError):  # the next `empty` sees to it
            self._purge(paths)
        self._shrink()

    @contextmanager
    def filling(self, folder: str) -> Iterator[Edit]:
        """The folder goes unless the given function is called, in a transaction that commits."""
        ours = TrashRow.path == folder, TrashRow.replica_id == self._replica_id

        def keep(db: Transaction) -> None:
            if db.scalar(delete(TrashRow).where(*ours).returning(TrashRow.path)) is None:
                raise UnavailableError("this server was taken for dead, and its upload discarded")

        with self._db.write() as db:
            db.add(TrashRow(path=folder, replica_id=self._replica_id))
        try:
            yield keep
        except BaseException:
            with suppress(OSError):
                with self._db.write() as db:
                    db.execute(update(TrashRow).where(*ours).values(replica_id=None))
                self.empty()
            raise

    def empty(self) -> None:
        """Finishes the deletions that were cut short, and drops the uploads that were."""
        is_orphaned = TrashRow.replica_id.not_in(select(ReplicaRow.id))
        is_due = TrashRow.replica_id.is_(None)
        with self._db.read() as db:
            first = db.scalar(select(TrashRow.path).where(is_due | is_orphaned).limit(1))
        if first:
            with self._db.write() as db:
                db.execute(update(TrashRow).where(is_orphaned).values(replica_id=None))
                paths = list(db.scalars(select(TrashRow.path).where(is_due)))
            self._purge(paths)
        self._shrink()

    def _purge(self, paths: list[str]) -> None:
        for batch in batched(paths, 500, strict=False):
            for path in batch:
                self._delete(path)
            with self._db.write() as db:
                db.execute(delete(TrashRow).where(TrashRow.path.in_(batch)))

    def _delete(self, path: str) -> None:
        (self._blobs.delete if path.endswith(".zst") else self._blobs.delete_folder)(path)

    def _shrink(self) -> None:
        self._is_shrunk = self._is_shrunk or self._db.shrink()
