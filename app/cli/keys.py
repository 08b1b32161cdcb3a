"""`dwellwise keys`: who may do what, and who did."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

import typer

from app.cli.terminal import AsJson, show, tell
lazy from dwellwise import Client
lazy from dwellwise.wire.access import KeyInfo

keys = typer.Typer(help="Make and revoke keys, and see who did what.", no_args_is_help=True)
commands = typer.Typer()
commands.add_typer(keys, name="keys")

EVERY_GROUP = "(every group)"


class Role(StrEnum):
    viewer = "viewer"
    operator = "operator"
    instrument = "instrument"
    admin = "admin"


@keys.command()
def create(
    name: Annotated[str, typer.Argument(help="A person's, or a bridged instrument's.")],
    role: Annotated[Role, typer.Option()],
    group: Annotated[
        str | None,
        typer.Option(help="Left out: a person is in `default`; an instrument serves every group."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a key, and print it this once."""

    with Client() as client:
        made = client.create_key(name, role, group)
    tell("made", [f"key {made.id} for {made.name}, {made.role} of {made.group or EVERY_GROUP}"])
    show(made, as_json, [(made.key,)])


@keys.command("list")
def list_keys(limit: int = 1000, offset: int = 0, as_json: AsJson = False) -> None:
    """List the keys, newest first."""

    with Client() as client:
        found = client.keys(limit, offset)
    rows = [
        (k.id, _when(k.created_at), _ending(k), k.role, k.group or EVERY_GROUP, k.name)
        for k in found
    ]
    show(found, as_json, [("ID", "MADE", "REVOKED", "ROLE", "GROUP", "NAME"), *rows])


@keys.command()
def revoke(
    id: Annotated[str, typer.Argument(help="The key's id, from `keys list`.")],
    as_json: AsJson = False,
) -> None:
    """End a key on every replica, with the browsers that it signed in."""

    with Client() as client:
        ended = client.revoke_key(id)
    show(ended, as_json, [(f"Revoked the {ended.role} key of {ended.name}",)])


@keys.command()
def reinstate(
    ids: Annotated[list[str], typer.Argument(help="The keys' ids, from `keys list`.")],
    as_json: AsJson = False,
) -> None:
    """Make keys work again that a restore has suspended."""
    with Client() as client:
        found = [client.reinstate_key(id) for id in ids]
    show(found, as_json, [(f"Reinstated the {each.role} key of {each.name}",) for each in found])


@keys.command()
def link() -> None:
    """Print a new link that signs a browser in with your key's rights."""
    with Client() as client:
        typer.echo(client.connection.url + client.sign_in_link())


@keys.command()
def me(as_json: AsJson = False) -> None:
    """Show whom your key stands for."""

    with Client() as client:
        holder = client.me()
    rows = [("name", holder.name), ("role", holder.role), ("group", holder.group or EVERY_GROUP)]
    show(holder, as_json, rows)


@keys.command()
def record(
    who: Annotated[str | None, typer.Option(help="Only this person's or instrument's.")] = None,
    subject: Annotated[
        str | None, typer.Option(metavar="ID", help="Only on this session, specimen, ...")
    ] = None,
    before: Annotated[int | None, typer.Option(help="Only entries below this number.")] = None,
    limit: int = 100,
    as_json: AsJson = False,
) -> None:
    """Show who started, changed or deleted what, newest first."""

    with Client() as client:
        found = client.actions(who, subject, before, limit)
    rows = [(a.id, _when(a.at), a.who, a.group, a.action, a.subject) for a in found]
    show(found, as_json, [("NO.", "WHEN", "WHO", "GROUP", "ACTION", "SUBJECT"), *rows])


def _ending(key: KeyInfo) -> str | None:
    return _when(key.revoked_at) or ("(suspended)" if key.is_suspended else None)


def _when(at: datetime | None) -> str | None:
    return f"{at.astimezone():%Y-%m-%d %H:%M}" if at else None
