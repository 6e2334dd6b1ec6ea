"""Write measured figures into the docs."""

import re
from collections.abc import Iterable
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def markdown(lines: Iterable[dict[str, str]]) -> str:
    first, *rest = lines
    rows = [first, ["---"] * len(first), *(line.values() for line in (first, *rest))]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def replace_section(page: str, name: str, text: str) -> None:
    """Put `text` between the page's `<!-- name -->` and the next `<!-- end -->`."""
    print(text, flush=True)
    path, section = DOCS / page, re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.S)
    written, found = section.subn(lambda _: f"{text}\n", path.read_text("utf-8"), count=1)
    if not found:
        raise LookupError(f"{path} has no section {name!r}")
    path.write_text(written, "utf-8")


def ratio_line(what: str, against: str, ours: float, theirs: float, unit: str) -> dict[str, str]:
    """A line for two costs, whose ratio says how many times faster we are."""
    cells = (f"{float(f'{cost:.3g}'):,g} {unit}" for cost in (ours, theirs))
    ratio = f"{theirs / ours:.{2 if theirs < 3 * ours else 1}f}\N{MULTIPLICATION SIGN}"
    titles = "What", "Against", "Ours", "Theirs", "Ratio"
    return dict(zip(titles, (what, against, *cells, ratio), strict=True))
