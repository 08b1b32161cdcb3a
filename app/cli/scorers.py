"""`dwellwise scorers`: training on labels that are already on the server."""

from typing import Annotated

import typer

from app.cli import specimens
from app.cli.terminal import AsJson, show
from app.cli.train import Kind, train_and_show
lazy from dwellwise import Client

group = typer.Typer(help="List scorers, and train them on specimens.", no_args_is_help=True)
commands = typer.Typer()
commands.add_typer(group, name="scorers")

Sessions = Annotated[
    list[str] | None,
    typer.Option("--session", metavar="ID", help="Also learn from this session's marked tiles."),
]


@group.command("list")
def list_scorers(as_json: AsJson = False) -> None:
    """List the newest scorers. A name stands for its newest trained version."""

    with Client() as client:
        found = client.scorers()
    rows = [(each.id, each.kind, each.job.state, each.name) for each in found]
    show(found, as_json, [("ID", "KIND", "TRAINING", "NAME"), *rows])


@group.command()
def train(
    specimen: specimens.Id,
    name: Annotated[str, typer.Option(help="What sessions call the scorer.")],
    kind: Kind = Kind.neural,
    effort: Annotated[float, typer.Option(help="Scales the training time.")] = 1.0,
    sessions: Sessions = None,
    as_json: AsJson = False,
) -> None:
    """Train a scorer on a specimen's labels, and return when it is ready."""

    with Client() as client:
        settings = {"kind": kind, "effort": effort, "sessions": sessions or []}
        train_and_show(client, {"name": name, "specimen": specimen} | settings, as_json)


@group.command()
def retrain(
    scorer: Annotated[str, typer.Argument(help="Its name or id.")],
    sessions: Sessions = None,
    as_json: AsJson = False,
) -> None:
    """Train a new version with the same settings, on the labels and marks as they are now."""

    with Client() as client:
        settings = client.scorer(scorer).settings
        # Those of the last version come along, unless they have been deleted since.
        kept = [id for id in settings["sessions"] if client.overview(id).total]
        train_and_show(client, settings | {"sessions": sorted({*kept, *(sessions or ())})}, as_json)
