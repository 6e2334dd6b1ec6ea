"""The option that moves a command's work to a cluster."""

from typing import Annotated

import typer

Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Work on the Dask cluster at tcp://HOST:PORT."),
]
