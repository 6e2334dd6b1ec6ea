from pathlib import Path
from typing import Annotated, Any

import typer


def serve(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...", help="Model files or folders. By default, the packaged models."
        ),
    ] = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on. (127.0.0.1)")] = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on. (8000)")] = None,
    workers: Annotated[int | None, typer.Option(help="How many processes answer.")] = None,
    default: Annotated[
        str | None, typer.Option(help="The model for requests that name none.")
    ] = None,
) -> None:
    """Serve models over HTTP. Each flag is also a CREDBAND_HTTP_* environment variable."""
    from credband.server import running
    from credband.server.settings import ServerSettings

    flags = {
        "paths": paths or None,
        "host": host,
        "port": port,
        "workers": workers,
        "default": default,
    }
    given: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    running.serve(ServerSettings(**given))
