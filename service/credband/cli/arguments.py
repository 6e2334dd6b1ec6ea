"""Arguments that several commands share, and the check on the files that they write."""

import os
from pathlib import Path
from typing import Annotated

import typer

from credband.errors import InputError

ModelPath = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A file that `credband train` wrote.")
]
TablePath = Annotated[
    Path,
    typer.Argument(
        metavar="TABLE",
        help="CSV or other text, xlsx, Parquet, JSON Lines, or - for standard input.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
ReportPath = Annotated[
    Path | None,
    typer.Option(metavar="FILE.html", help="Also write one page with a verdict and figures."),
]
SUFFIXES = {
    "model": ".joblib",
    "recipe": ".toml",
    "report": ".html .htm",
    "table": ".csv .tsv .txt .dat .xlsx .xls .ods .parquet .jsonl .ndjson",
}
KINDS = {suffix: kind for kind, suffixes in SUFFIXES.items() for suffix in suffixes.split()}


def check_output(out: Path, kind: str, *inputs: Path | None) -> None:
    """Before work is spent, refuse an output that cannot be written or would destroy a file."""
    flag = "--report" if kind == "report" else "--out"
    try:
        fault = _fault(out, kind, [path for path in inputs if path is not None])
    except OSError as error:
        fault = error.strerror
    if fault:
        raise InputError(f"Cannot write {out}: {fault}. Give another path with {flag}.")


def _fault(out: Path, kind: str, inputs: list[Path]) -> str | None:
    if out.is_dir():
        return "it is a folder"
    if out.exists() and not out.is_file():  # such as /dev/stdout
        return None
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        return "this command reads that file"
    if out.exists() and (present := KINDS.get(out.suffix.lower(), kind)) != kind:
        return f"a {kind} would replace that {present}"
    folder = out.resolve().parent
    if not folder.is_dir():
        return f"there is no folder {folder}"
    if not os.access(folder, os.W_OK | os.X_OK):
        return f"the folder {folder} is not writable"
    return None
