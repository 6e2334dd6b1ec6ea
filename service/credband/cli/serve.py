"""The commands that start the service: `serve` and `demo`."""

import gc
import os
import time
from inspect import Parameter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic.fields import FieldInfo

import credband
from credband.cli import terminal
from credband.cli.flags import keyword, with_flags
from credband.cli.terminal import held_out_lines
from credband.server.settings import ServerSettings

if TYPE_CHECKING:
    import pandas as pd
TARGET = "progression"
MODELS = {
    "diabetes": ("the default model", {}),
    "diabetes-agess": ("a network by AGESS", {"method": "agess"}),
    "diabetes-vi": ("a network by VI", {"method": "vi"}),
}
SHOWN_ROWS = 5


def _flag(name: str, field: FieldInfo) -> Parameter:
    default = "" if field.default in (None, []) else f" ({field.default})"
    panel = "Limits" if name.startswith("max_") else None
    option = typer.Option(help=f"{field.description}{default}", rich_help_panel=panel)
    kind: Any = field.annotation if field.annotation in (bool, int, float) else str
    return keyword(name, kind | None, option)


@with_flags(_flag(*item) for item in ServerSettings.model_fields.items() if item[0] != "paths")
def serve(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...", help="Model files or folders. By default, the packaged models."
        ),
    ] = None,
    **flags: Any,
) -> None:
    """Serve models over HTTP. Each flag is also a CREDBAND_HTTP_* environment variable."""
    flags = {**flags, "paths": paths or None}
    # Serving does no linear algebra, yet OpenBLAS would start a thread for each core of the host.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()  # imports leave no garbage, and looking for it is a tenth of their time
    try:
        from credband.server import runner
    finally:
        gc.enable()

    given: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    runner.serve(ServerSettings(**given))


def demo(
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="The port: 8000, or any free one with --once."),
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Exit after the predictions.")] = False,
) -> None:
    """Train on scikit-learn's diabetes table in three ways, serve the models and call them."""
    from credband.server.runner import serve_in_background
    from credband.server.settings import ServerSettings

    if port is None:
        port = 0 if once else 8000
    table = _diabetes()
    unseen, seen = table.iloc[:SHOWN_ROWS], table.iloc[SHOWN_ROWS:]
    terminal.show(f"Predicting a year's progression of diabetes from {len(seen)} patients.")
    with TemporaryDirectory(prefix="credband-demo-") as folder:
        paths = [_train(seen, name, Path(folder)) for name in MODELS]
        settings = ServerSettings(paths=paths, host="127.0.0.1", port=port, default=paths[0].stem)
        with serve_in_background(settings) as url:
            for path in paths:
                _show_predictions(url, path.stem, unseen)
            if not once:
                terminal.show("", f"Still serving. Try it at {url}, and stop with Ctrl-C.")
                _wait_for_ctrl_c()


def _diabetes() -> "pd.DataFrame":
    from sklearn.datasets import load_diabetes

    return load_diabetes(as_frame=True, scaled=False).frame.rename(columns={"target": TARGET})


def _train(table: "pd.DataFrame", name: str, folder: Path) -> Path:
    title, recipe = MODELS[name]
    terminal.show("", f"Training {title}.")
    model = credband.train(table, recipe, target=TARGET, progress=True)
    path = folder / f"{name}.joblib"
    model.save(path)
    terminal.show(f"Saved {path}.", *held_out_lines(model))
    return path


def _show_predictions(url: str, model: str, rows: "pd.DataFrame") -> None:
    with credband.Client(url) as client:
        reply = client.predict(rows.drop(columns=TARGET), model=model, levels=[0.95])
    lines = []
    for patient, (truth, answer) in enumerate(zip(rows[TARGET], reply.predictions, strict=True), 1):
        band = answer.intervals[0]
        interval = f"{band.lower:.0f} to {band.upper:.0f}"
        held = "yes" if band.lower <= truth <= band.upper else "no"
        lines.append((patient, truth, round(answer.mean), interval, held))
    terminal.show("", f"POST {url}/predict asks {model} about patients that it never saw:")
    terminal.show_table(("patient", "true value", "mean", "95% interval", "inside"), lines)


def _wait_for_ctrl_c() -> None:
    try:
        while True:
            time.sleep(3600)
    except KeyboardInterrupt:
        terminal.tell("Stopped.")
