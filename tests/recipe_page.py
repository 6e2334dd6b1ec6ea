"""The tables of docs/recipe.md. After a change to a field: `python -m tests.recipe_page`."""

import json
from itertools import chain, starmap
from pathlib import Path

from credband.cli.flags import EXPERT, FIELDS, PANELS
from credband.inference import METHODS
from credband.recipe import PriorSettings, Recipe, StartSettings

PAGE = Path(__file__).parents[1] / "docs" / "recipe.md"
MARK = "<!-- The rest is written by `python -m tests.recipe_page`. -->\n"
NESTED = {"prior": PriorSettings, "start": StartSettings}
NESTED |= {name: method.settings for name, method in METHODS.items()}


def table(title, lines):
    return f"\n## {title}\n\n| Field | Default | Meaning |\n|---|---|---|\n{''.join(lines)}"


def lines_of(settings, names, prefix=""):
    schemas = settings.model_json_schema()["properties"]
    for name in names:
        schema = schemas[name]
        default = (
            "" if schema.get("default") in (None, []) else f"`{json.dumps(schema['default'])}`"
        )
        words = [word for form in schema.get("anyOf", [schema]) for word in form.get("enum", ())]
        choices = f" One of {', '.join(f'`{word}`' for word in words)}." * bool(words[1:])
        yield f"| `{prefix}{name}` | {default} | {schema['description']}{choices} |\n"


def expected():
    grouped = {name for names in PANELS.values() for name in names}
    panels = PANELS | {EXPERT: [name for name in FIELDS if name not in grouped]}
    assert {*FIELDS, *NESTED} == set(Recipe.model_fields)
    tables = {title.partition(" (")[0]: lines_of(Recipe, names) for title, names in panels.items()}
    tables["The network's prior, start and methods"] = chain.from_iterable(
        lines_of(kind, kind.model_fields, f"{name}.") for name, kind in NESTED.items()
    )
    parts = starmap(table, tables.items())
    return PAGE.read_text("utf-8").partition(MARK)[0] + MARK + "".join(parts)


if __name__ == "__main__":
    PAGE.write_text(expected(), "utf-8")
