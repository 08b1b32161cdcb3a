"""The `dwellwise` command. Each command imports what it needs, so that `--help` is quick."""

import sys

import typer

from app.cli import (
    acquire,
    benchmark,
    demo,
    files,
    instruments,
    scorers,
    serve,
    sessions,
    specimens,
    train,
)
from app.cli.terminal import Exit, plain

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
    acquire,
    sessions,
    specimens,
    scorers,
    files,
    instruments,
    benchmark,
):
    cli.add_typer(module.commands)


def main() -> None:
    try:
        cli()
    except Exception as error:
        from dwellwise import DwellwiseError
        from dwellwise.connection import UnreachableError
        from services.errors import RefusalError

        if not isinstance(error, DwellwiseError | RefusalError | OSError):
            raise
        typer.echo(f"error: {plain(error)}", err=True)
        sys.exit(Exit.UNREACHABLE if isinstance(error, UnreachableError) else Exit.REFUSED)
