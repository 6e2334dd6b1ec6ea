"""The tables of docs/recipe.md. After a change to a field: `python -m tests.recipe_page`."""

import json
from pathlib import Path

from credband.cli.flags import EXPERT, FIELDS, PANELS
from credband.inference import METHODS
from credband.recipe import PriorSettings, Recipe, StartSettings

PAGE = Path(__file__).parents[1] / "docs" / "recipe.md"
MARK = "<!-- The rest is written by `python -m tests.recipe_page`. -->\n"
NESTED = {"prior": PriorSettings, "start": StartSettings}
NESTED |= {name: method.settings for name, method in METHODS.items()}


def table(title, settings, names):
    lines = [f"\n## {title}\n", "| Field | Default | Meaning |", "|---|---|---|"]
    schemas = settings.model_json_schema()["properties"]
    for name in names:
        schema = schemas[name]
        default = (
            "" if schema.get("default") in (None, []) else f"`{json.dumps(schema['default'])}`"
        )
        words = [word for form in schema.get("anyOf", [schema]) for word in form.get("enum", ())]
        choices = f" One of {', '.join(f'`{word}`' for word in words)}." * bool(words[1:])
        lines.append(f"| `{name}` | {default} | {schema['description']}{choices} |")
    return "\n".join(lines) + "\n"


def expected():
    grouped = {name for names in PANELS.values() for name in names}
    panels = PANELS | {EXPERT: [name for name in FIELDS if name not in grouped]}
    assert {*FIELDS, *NESTED} == set(Recipe.model_fields)
    parts = [table(title.partition(" (")[0], Recipe, names) for title, names in panels.items()]
    parts += [table(f"`[{name}]`", kind, kind.model_fields) for name, kind in NESTED.items()]
    return PAGE.read_text("utf-8").partition(MARK)[0] + MARK + "".join(parts)


if __name__ == "__main__":
    PAGE.write_text(expected(), "utf-8")
