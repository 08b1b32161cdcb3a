"""`dwellwise scheduler` and `dwellwise worker`."""

from typing import Annotated

import typer

from app.cli.serve import read_settings
lazy from app import cluster

commands = typer.Typer()

Check = Annotated[bool, typer.Option("--check", help="Only see whether it runs, and exit.")]


@commands.command()
def scheduler(check: Check = False) -> None:
    """Run a Dask scheduler at DWELLWISE_SCHEDULER, which passes jobs to workers."""

    (cluster.check_scheduler if check else cluster.schedule)(read_settings())


@commands.command()
def worker(check: Check = False) -> None:
    """Run the jobs that the scheduler at DWELLWISE_SCHEDULER hands out."""

    (cluster.check_worker if check else cluster.work)(read_settings())
