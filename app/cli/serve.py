"""`dwellwise serve`."""

from pathlib import Path
from typing import Annotated, Any

import typer

commands = typer.Typer()


@commands.command()
def serve(
    data_dir: Annotated[Path | None, typer.Option(help="[default: ~/.dwellwise/data]")] = None,
    host: Annotated[str | None, typer.Option(help="[default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="[default: 8000]")] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="Serve HTTPS with this PEM chain.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its private key, if kept apart.")] = None,
) -> None:
    """Run the server and its dashboard."""
    from pydantic import ValidationError

    from app import server
    from app.settings import Settings

    given: dict[str, Any] = {"data_dir": data_dir, "host": host, "port": port}
    given |= {"tls_cert": tls_cert, "tls_key": tls_key}
    try:
        settings = Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:  # its own text would show the value, which may be a secret
        faults = (" ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors())
        raise typer.BadParameter("; ".join(faults)) from None
    key = "DWELLWISE_API_KEY" if settings.api_key else settings.data_dir / "api-key"

    def announce(url: str, link: str) -> None:
        typer.echo(f"Serving {url} (API: {url}/docs; key: {key})\nDashboard: {link}")

    server.serve(settings, announce)
