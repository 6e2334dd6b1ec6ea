"""Scripts outside the package reach into it, and most need peers that the tests do not install."""

import ast
from pathlib import Path
from pkgutil import resolve_name

import pytest

ROOT = Path(__file__).parents[1]
SCRIPTS = sorted(
    path for folder in ("benchmarks", "deploy") for path in ROOT.glob(f"{folder}/*.py")
)


def names_in(script):
    """The dotted names that it imports from credband, and their attributes that it reads."""
    nodes, imported = list(ast.walk(ast.parse(script.read_text("utf-8")))), {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported |= {each.asname or each.name: prefix + each.name for each in node.names}
    read = {
        f"{imported[node.value.id]}.{node.attr}"
        for node in nodes
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in imported
    }
    return {name for name in (*imported.values(), *read) if name.split(".")[0] == "credband"}


def test_the_scripts_names_are_found():
    found = set().union(*map(names_in, SCRIPTS))
    assert {"credband.train", "credband.recipe.Recipe"} <= found


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_every_credband_name_in_a_script_exists(script):
    for name in names_in(script):
        resolve_name(name)
