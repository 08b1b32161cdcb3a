"""The `dwellwise` command. Each command imports what it needs, so that `--help` is quick."""

import sys

import typer

from app.cli import (
    acquire,
    backup,
    benchmark,
    clean,
    demo,
    design,
    files,
    forecast,
    instruments,
    keys,
    scorers,
    serve,
    sessions,
    specimens,
    train,
    worker,
)
from app.cli.terminal import Exit, plain
lazy from dwellwise import DwellwiseError
lazy from dwellwise.connection import UnreachableError
lazy from services.core.errors import RefusalError

cli = typer.Typer(
    help="Spend a microscope's time on the structures that you want.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (
    demo,
    serve,
    train,
    forecast,
    acquire,
    sessions,
    specimens,
    scorers,
    files,
    instruments,
    benchmark,
    design,
    clean,
    keys,
    worker,
    backup,
):
    cli.add_typer(module.commands)


def main() -> None:
    try:
        cli()
    except Exception as error:
        if not isinstance(error, DwellwiseError | RefusalError | OSError):
            raise
        typer.echo(f"error: {plain(error)}", err=True)
        sys.exit(Exit.UNREACHABLE if isinstance(error, UnreachableError) else Exit.REFUSED)
