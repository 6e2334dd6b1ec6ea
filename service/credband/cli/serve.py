import gc
import os
from pathlib import Path
from typing import Annotated, Any

import typer


def _limit(meaning: str) -> Any:
    return typer.Option(help=meaning, rich_help_panel="Limits")


def serve(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...", help="Model files or folders. By default, the packaged models."
        ),
    ] = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on. (127.0.0.1)")] = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on. (8000)")] = None,
    workers: Annotated[int | None, typer.Option(help="How many processes answer. (1)")] = None,
    default: Annotated[
        str | None, typer.Option(help="The model for requests that name none.")
    ] = None,
    api_key: Annotated[
        str | None, typer.Option(help="Ask for this key on all but the health checks and pages.")
    ] = None,
    cors_origins: Annotated[
        str | None, typer.Option(help="Web origins that may call, between commas. (none)")
    ] = None,
    access_log: Annotated[bool | None, typer.Option(help="Log each request. (yes)")] = None,
    reload_seconds: Annotated[
        float | None, typer.Option(help="Between looks at the model files; 0 for never. (0.25)")
    ] = None,
    grace_seconds: Annotated[
        int | None, typer.Option(help="For requests in flight at shutdown. (30)")
    ] = None,
    max_body_bytes: Annotated[int | None, _limit("Bytes in a body. (50,000,000)")] = None,
    max_values: Annotated[int | None, _limit("Values in a body. (2,000,000)")] = None,
    max_depth: Annotated[int | None, _limit("Nesting of JSON. (32)")] = None,
    max_rows: Annotated[int | None, _limit("Rows in a request. (20,000)")] = None,
    max_questions: Annotated[int | None, _limit("Levels, quantiles or thresholds. (1,000)")] = None,
    max_numbers: Annotated[int | None, _limit("Numbers in a reply. (2,000,000)")] = None,
    max_queue: Annotated[int | None, _limit("Batches waiting, in each worker. (128)")] = None,
) -> None:
    """Serve models over HTTP. Each flag is also a CREDBAND_HTTP_* environment variable."""
    flags = {**locals(), "paths": paths or None}
    # Serving does no linear algebra, yet OpenBLAS would start a thread for each core of the host.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()  # imports leave no garbage, and looking for it is a tenth of their time
    try:
        from credband.server import running
        from credband.server.settings import ServerSettings
    finally:
        gc.enable()

    given: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    running.serve(ServerSettings(**given))
