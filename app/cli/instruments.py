"""`dwellwise bridge` and `dwellwise conform`, which the SDK implements."""

import typer

lazy from dwellwise.cli import main

commands = typer.Typer()

HANDED_ON = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


@commands.command("bridge", context_settings=HANDED_ON, help="Connect a microscope to a server.")
@commands.command("conform", context_settings=HANDED_ON, help="Check a microscope's adapter.")
def hand_to_the_sdk(context: typer.Context) -> None:

    main([str(context.info_name), *context.args])
