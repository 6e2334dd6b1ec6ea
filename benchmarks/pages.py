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
    written, found = section.subn(lambda _: f"{text}\n", path.read_text("utf-8"))
    if not found:
        raise LookupError(f"{path} has no section {name!r}")
    path.write_text(written, "utf-8")
