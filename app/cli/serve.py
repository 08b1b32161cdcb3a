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
) -> None:
    """Run the server."""
    from app import server
    from app.settings import Settings

    given: dict[str, Any] = {"data_dir": data_dir, "host": host, "port": port}
    settings = Settings(**{name: value for name, value in given.items() if value is not None})
    key = "DWELLWISE_API_KEY" if settings.api_key else settings.data_dir / "api-key"
    server.serve(settings, lambda url: typer.echo(f"Serving {url} (API: {url}/docs; key: {key})"))
