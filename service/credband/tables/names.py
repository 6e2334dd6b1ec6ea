"""Find columns by name, despite stray spaces and letter case."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import Any

from credband.errors import InputError

MOST_LISTED = 20


def fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def match(wanted: Collection[str], present: Collection[Any]) -> dict[str, Any]:
    """For each wanted name that is there, its spelling in `present`. An exact one comes first."""
    exact = {str(name): name for name in present}
    found = {name: exact.pop(name) for name in wanted if name in exact}
    loose: dict[str, list[Any]] = {}
    for text, name in exact.items():
        loose.setdefault(fold(text), []).append(name)
    claims = Counter(fold(name) for name in wanted if name not in found)
    for name in wanted:
        if name not in found and (spellings := loose.get(fold(name))):
            if len(spellings) > 1 or claims[fold(name)] > 1:
                raise InputError(
                    f"Column {name!r} differs from another only in case or spaces, so "
                    f"{spellings[0]!r:.100} is ambiguous. Spell the names exactly."
                )
            found[name] = spellings[0]
    return found


def find(name: str, present: Collection[str], role: str) -> str:
    if found := match([name], present):
        return found[name]
    listed = ", ".join(map(repr, list(present)[:MOST_LISTED]))
    more = ", ..." if len(present) > MOST_LISTED else "."
    hint = suggestion(name, present) or f" Its columns are {listed}{more}"
    raise InputError(f"The table has no column {name!r} {role}.{hint}")


def find_all(names: Iterable[str], present: Collection[str], role: str) -> set[str]:
    """A name that is no column's may be several, with commas between them."""
    lists = ([name] if match([name], present) else name.split(",") for name in names)
    return {find(name, present, role) for names in lists for name in names if name}


def suggestion(name: str, known: Iterable[Any]) -> str:
    """A sentence that offers the known name closest to `name`, or nothing."""
    by_folded = {fold(str(other)): str(other) for other in known}
    near = get_close_matches(fold(name), by_folded, n=1)
    near = near or [other for other in by_folded if other.startswith(fold(name))]
    return f" Did you mean {by_folded[near[0]]!r}?" if near else ""


def require_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"The table has {count} columns named {name!r}. Rename all but one.")
