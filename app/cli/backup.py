"""`dwellwise backup` and `restore`. They open the store as `serve` does, and need no key."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from app.cli.progress import progress_bar
from app.cli.serve import DataDir, read_settings
from app.cli.terminal import AsJson, show, tell
lazy from services.backup import restore as restoring
lazy from services.backup.take import back_up
lazy from services.core.errors import InvalidError
lazy from services.platform.storage.store import Store

commands = typer.Typer()


@commands.command()
def backup(
    folder: Annotated[Path, typer.Argument(help="A repeat copies only the new blobs into it.")],
    data_dir: DataDir = None,
    keep: Annotated[
        int | None, typer.Option(min=1, help="Then delete all but this many.  [default: keep all]")
    ] = None,
    skip_lost: Annotated[
        bool, typer.Option("--skip-lost", help="Go on if the store itself has lost blobs.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Back up the database and the blobs, while the server runs or not."""

    location = read_settings(data_dir=data_dir).location()
    if not location.database_url and not (location.data_dir / "dwellwise.sqlite").exists():
        raise InvalidError(f"there is no database in {location.data_dir}")
    store = Store(location)
    with closing(store.db), progress_bar("backup") as advance:
        taken = back_up(store, folder, advance, keep=keep, skip_lost=skip_lost)
    new = f"{taken.new_blobs} new, of {taken.new_bytes / 1e6:.1f} MB"
    rows = [("backup", taken.file), ("rows", taken.rows), ("blobs", f"{taken.blobs} ({new})")]
    show(taken, as_json, rows)
    if taken.lost_blobs:
        tell("warning", [f"the store has lost {taken.lost_blobs} blobs, which the backup lacks"])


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
                done = restoring.restore(file, store, advance, keep_open=keep_open)
    show(done, as_json, [("intact" if check else "restored", done.file), ("blobs", done.blobs)])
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
