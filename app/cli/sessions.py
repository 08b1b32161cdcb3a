"""`dwellwise sessions`: finding, steering and reviewing runs."""

from typing import Annotated

import typer

from app.cli.following import follow, report_end, show_session
from app.cli.requests import Scorer
from app.cli.terminal import AsJson, Exit, duration, saving, show, tell
lazy from dwellwise import Client
lazy from dwellwise.wire.sessions import Usage
lazy from dwellwise.wire.workflow import AuditTile

group = typer.Typer(help="List, steer and review sessions.", no_args_is_help=True)
commands = typer.Typer()
commands.add_typer(group, name="sessions")

Id = Annotated[str, typer.Argument(metavar="SESSION", help="The session's id.")]

EDGES = ("top", "bottom", "a", "b")


@group.command("list")
def list_sessions(
    words: Annotated[
        list[str] | None, typer.Argument(help="Of the name, policy, scorer, instrument or id.")
    ] = None,
    state: Annotated[str | None, typer.Option(help="Such as running or paused.")] = None,
    sort: Annotated[
        str, typer.Option(help="created_at, name, state, slices_done or saved_s.")
    ] = "created_at",
    descending: Annotated[bool, typer.Option("--descending/--ascending")] = True,
    limit: int = 20,
    offset: int = 0,
    as_json: AsJson = False,
) -> None:
    """List sessions, and total the instrument time that they saved."""

    with Client() as client:
        found = client.overview(" ".join(words or ()), state, sort, descending, limit, offset)
    rows = [
        (
            each.id,
            f"{each.created_at.astimezone():%Y-%m-%d %H:%M}",
            each.state,
            f"{each.slices_done}/{each.slices}" if each.kind == "image" else each.kind,
            each.usage and _saved(each.usage),
            each.name,
        )
        for each in found.sessions
    ]
    show(found, as_json, [("ID", "STARTED", "STATE", "SLICES", "TIME", "NAME"), *rows])
    if not as_json:
        typer.echo(
            f"{len(rows)} shown of {found.total}, with about {saving(3600 * found.hours_saved)} "
            f"({saving(3600 * found.simulated_hours_saved)} on the simulator)"
        )


@group.command("show")
def show_one(id: Id, as_json: AsJson = False) -> None:
    """Show a session's state and figures."""

    with Client() as client:
        show_session(client.session(id).info(), as_json)


@group.command()
def wait(id: Id, as_json: AsJson = False) -> None:
    """Follow a session. Exits with 4 if it pauses, and 5 if it is cancelled or fails."""

    with Client() as client:
        report_end(follow(client.session(id)), as_json)


@group.command("pause", help="Issue no more questions until `resume`.")
@group.command("resume", help="Go on with a paused session.")
@group.command("finish", help="Complete the slice under the beam, and cut no other.")
@group.command("cancel", help="End a session for good. What it acquired stays readable.")
def steer(context: typer.Context, id: Id, as_json: AsJson = False) -> None:

    with Client() as client:
        session = client.session(id)
        getattr(session, str(context.info_name))()
        show_session(session.info(), as_json)


@group.command()
def change(
    id: Id,
    scorer: Scorer = None,
    always: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TOP,BOTTOM,A,B",
            help="Rows and columns that get the full dose. Together they replace the last ones.",
        ),
    ] = None,
    no_always: Annotated[bool, typer.Option("--no-always", help="Leave no such region.")] = False,
    as_json: AsJson = False,
) -> None:
    """Use another scorer or other regions, from the next slice on."""

    if always and no_always:
        raise typer.BadParameter("give --always or --no-always, not both")
    regions = [_region(each) for each in always or ()] if always or no_always else None
    with Client() as client:
        made = client.session(id).change(scorer, regions)
    show(made, as_json, [[f"The change holds from slice {made.slice} on."]])


@group.command()
def audit(id: Id, as_json: AsJson = False) -> None:
    """List the audit's tiles. Exits with 6 if it shows more misses than the session tolerates."""

    with Client() as client:
        session = client.session(id)
        tiles, info = list(session.audit()), session.info()
    show(tiles, as_json, _table(tiles))
    if (missed := info.missed_share) and missed.flagged:
        verb = "would have been" if info.settings["trial"] else "were"
        tell("warning", [f"at least {missed.low:.1%} of target pixels {verb} missed"])
        raise typer.Exit(Exit.MISSES)


@group.command()
def mark(
    id: Id,
    slice: int,
    tile: int,
    verdict: Annotated[str, typer.Argument(help="miss, clear, or none to take a mark back.")],
    as_json: AsJson = False,
) -> None:
    """Judge one of the audit's tiles, which makes it a label for the next training."""

    if verdict not in ("miss", "clear", "none"):
        raise typer.BadParameter(f"the verdict is miss, clear or none, not {verdict!r}")
    with Client() as client:
        session = client.session(id)
        if verdict == "none":
            session.unmark(slice, tile)
            return show(None, as_json, [])
        marked = session.mark(slice, tile, "miss" if verdict == "miss" else "clear")
    if marked.mark and not marked.mark.specimen_id:
        tell("note", [f"its scorer has no specimen here, so train with --session {id}"])
    return show(marked, as_json, _table([marked]))


def _saved(usage: Usage) -> str:
    if (would := usage.would_save_s) is not None:
        return f"would have {'lost' if would < 0 else 'saved'} {duration(abs(would))} (estimate)"
    return saving(usage.saved_s) + ("" if usage.is_measured else " (estimate)")


def _table(tiles: list[AuditTile]) -> list[tuple[object, ...]]:
    rows = [
        (
            each.slice,
            each.number,
            ",".join(str(getattr(each, edge)) for edge in EDGES),
            f"{each.expected_target_pixels:.0f}" + " (suspect)" * each.suspect,
            each.mark and each.mark.verdict,
        )
        for each in tiles
    ]
    return [("SLICE", "TILE", "TOP,BOTTOM,A,B", "TARGET PIXELS", "MARK"), *rows]


def _region(text: str) -> dict[str, int]:
    try:
        return dict(zip(EDGES, map(int, text.split(",")), strict=True))
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not TOP,BOTTOM,A,B", param_hint="--always") from None
