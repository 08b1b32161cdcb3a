"""`dwellwise serve`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
lazy from pydantic import ValidationError

lazy from app import server
lazy from app.settings import Settings

commands = typer.Typer()

DataDir = Annotated[Path | None, typer.Option(help="[default: ~/.dwellwise/data]")]


def read_settings(**options: Any) -> Settings:
    """The environment's, with the options that were given."""

    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:  # its own text would show the value, which may be a secret
        faults = (" ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors())
        raise typer.BadParameter("; ".join(faults)) from None


@commands.command()
def serve(
    data_dir: DataDir = None,
    host: Annotated[str | None, typer.Option(help="[default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="[default: 8000]")] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="Serve HTTPS with this PEM chain.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its private key, if kept apart.")] = None,
    link: Annotated[bool, typer.Option(help="At a terminal, print a link that signs in.")] = True,
) -> None:
    """Run the server and its dashboard."""

    settings = read_settings(
        data_dir=data_dir, host=host, port=port, tls_cert=tls_cert, tls_key=tls_key
    )
    key = "DWELLWISE_API_KEY" if settings.api_key else settings.data_dir / "api-key"

    def announce(url: str, new_link: Callable[[], str]) -> None:
        is_private = link and sys.stdout.isatty()  # a log must not hold an admin's link
        page = new_link() if is_private else f"{url} (`dwellwise keys link` signs you in)"
        typer.echo(f"Serving {url} (API: {url}/docs; key: {key})\nDashboard: {page}")

    server.serve(settings, announce)
