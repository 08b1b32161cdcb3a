"""`dwellwise clean`."""

from typing import Annotated

import typer

from app.cli.progress import progress_bar
from app.cli.terminal import AsJson, Exit, show, tell
lazy from dwellwise import Client

commands = typer.Typer()


@commands.command()
def clean(
    session: Annotated[str, typer.Argument(help="The session's id.")],
    slices: Annotated[
        list[int] | None,
        typer.Option("--slice", min=0, help="May be repeated. [default: every finished slice]"),
    ] = None,
    discard: Annotated[bool, typer.Option("--discard", help="Remove the clean view.")] = False,
    as_json: AsJson = False,
) -> None:
    """Reconstruct a session's slices as a separate layer, which `export` then includes."""

    if discard and slices:
        raise typer.BadParameter(
            "it removes every slice's; leave --slice out", param_hint="--discard"
        )
    with Client() as client:
        handle = client.session(session)
        if discard:
            handle.discard_clean()
            return show(handle.clean_info(), as_json, [["Removed the clean view"]])
        try:
            with progress_bar("Reconstructing") as advance:
                info = handle.reconstruct(slices or None, advance)
        except KeyboardInterrupt:
            tell("note", ["the server goes on; the same command follows it again"])
            raise typer.Exit(Exit.INTERRUPTED) from None
    return show(
        info, as_json, [[f"Slices with a clean view (a reconstruction): {len(info.slices)}"]]
    )
