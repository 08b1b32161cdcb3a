"""`dwellwise backup`, `restore` and `verify`. They open the store as `serve` does, with no key."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from app.cli.progress import progress_bar
from app.cli.serve import DataDir, read_settings
from app.cli.terminal import AsJson, Exit, show, tell
lazy from services.backup import restore as restoring
lazy from services.backup.take import back_up
lazy from services.backup.verify import verify as verify_store
lazy from services.core.errors import InvalidError
lazy from services.platform.storage.store import SQLITE_FILE, Store

commands = typer.Typer()

MOST_SHOWN = 50


@commands.command()
def backup(
    folder: Annotated[Path, typer.Argument(help="A repeat copies only the new blobs into it.")],
    data_dir: DataDir = None,
    keep: Annotated[
        int | None,
        typer.Option(min=1, help="Then keep only this many of the store's.  [default: keep all]"),
    ] = None,
    skip_lost: Annotated[
        bool, typer.Option("--skip-lost", help="Go on if the store itself has lost blobs.")
    ] = False,
    quick: Annotated[
        bool, typer.Option("--quick", help="Do not check the blobs that an earlier backup holds.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Back up the database and the blobs, while the server runs or not."""

    store = _existing_store(data_dir)
    with closing(store.db), progress_bar("backup") as advance:
        taken = back_up(store, folder, advance, keep=keep, skip_lost=skip_lost, quick=quick)
    new = f"{taken.new_blobs} new, of {taken.new_bytes / 1e6:.1f} MB"
    rows = [("backup", taken.file), ("rows", taken.rows), ("blobs", f"{taken.blobs} ({new})")]
    show(taken, as_json, rows)
    if taken.lost_blobs:
        tell("warning", [f"the store has lost {taken.lost_blobs} blobs, which the backup lacks"])
    if taken.damaged and not taken.lost_blobs:
        tell(
            "note",
            [f"the backup is whole; `dwellwise verify --repair-from {folder}` mends the store"],
        )
    _report("warning" if skip_lost else "error", taken.damaged)


@commands.command()
def restore(
    backup: Annotated[Path, typer.Argument(help="A folder's newest backup, or one of its files.")],
    data_dir: DataDir = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only read it all, and say if it is damaged.")
    ] = False,
    keep_open: Annotated[
        bool,
        typer.Option(
            "--keep-open",
            help="Pause sessions on real instruments instead of ending them. For when nothing "
            "was scanned or cut since the backup.",
        ),
    ] = False,
    keep_keys: Annotated[
        bool,
        typer.Option(
            "--keep-keys",
            help="Do not suspend the keys. For when none was revoked since the backup.",
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Restore a backup into a new data folder or an empty database."""

    file = restoring.find(backup)
    with progress_bar("check" if check else "restore") as advance:
        if check:
            done = restoring.check(file, advance)
        else:
            store = Store(read_settings(data_dir=data_dir).location())
            with closing(store.db):
                done = restoring.restore(
                    file, store, advance, keep_open=keep_open, keep_keys=keep_keys
                )
    verdict = ("intact" if check else "restored") + ", with gaps" * bool(done.gaps)
    show(done, as_json, [(verdict, done.file), ("blobs", done.blobs)])
    _report("error" if check else "warning", [f"the backup lacks {each}" for each in done.gaps])
    if done.suspended_keys:
        advice = "`dwellwise keys list` shows them, and `keys reinstate` makes them work again"
        tell("warning", [f"the keys are suspended, as any may have been revoked since; {advice}"])
    tell(
        "warning",
        (
            f"session {each.name or each.id} is now {each.state}, as its instrument may have gone "
            "on since the backup"
            for each in done.halted
        ),
    )
    if any(each.state == "failed" for each in done.halted):
        tell("note", ["if none has, restore into an empty store again, with --keep-open"])


@commands.command()
def verify(
    data_dir: DataDir = None,
    repair_from: Annotated[
        Path | None, typer.Option(metavar="BACKUPS", help="Take what is damaged from this folder.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Read everything in the store, and name what is damaged. Exits with 1 if any is left."""
    backups = restoring.find(repair_from).parent if repair_from else None
    store = _existing_store(data_dir)
    with closing(store.db), progress_bar("verify") as advance:
        found = verify_store(store, backups, advance)
    counts = {"blobs": found.blobs, "repaired": len(found.repaired), "damaged": len(found.damaged)}
    show(found, as_json, counts.items())
    tell("note", found.repaired)
    _report("error", found.damaged)


def _existing_store(data_dir: Path | None) -> Store:
    location = read_settings(data_dir=data_dir).location()
    if not location.database_url and not (location.data_dir / SQLITE_FILE).exists():
        raise InvalidError(f"there is no database in {location.data_dir}")
    return Store(location)


def _report(kind: str, faults: list[str]) -> None:
    """An error ends the command. `--json` lists them all."""
    tell(
        kind,
        faults[:MOST_SHOWN] + [f"and {len(faults) - MOST_SHOWN} more"] * (len(faults) > MOST_SHOWN),
    )
    if faults and kind == "error":
        raise typer.Exit(Exit.REFUSED)
