"""Long, repetitive text takes linear time. Every regular expression in the package is found here.

Linear work on such a text takes milliseconds, and quadratic work a minute or more.
"""

import ast
import importlib
import re
import signal
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from re import _parser

import numpy as np
import pandas as pd
import pytest

import credband
from credband.errors import InputError
from credband.features.encoder import label_key
from credband.io.cells import match, suggestion
from credband.io.notation import kind_of, read_zone, split_unit
from credband.recipe import Recipe

PACKAGE = Path(credband.__file__).parent
LENGTH = 200_000
CPU_SECONDS = 3
ANCHORED = {"match", "fullmatch"}
SCANNING = {"search", "findall", "finditer", "sub", "subn", "split"}
OF_PANDAS = {"contains", "count", "extract", "extractall", "findall", "replace", "split"} | ANCHORED
IN_JAVASCRIPT = re.compile(r"[(=,:] ?/(?![/*])((?:\\.|\[(?:\\.|[^\]])*\]|[^/\n])+)/[a-z]*[.,;)]")
KINDS = {"CATEGORY_DIGIT": "1", "CATEGORY_SPACE": " ", "CATEGORY_WORD": "a1"}


@contextmanager
def within_limit(what, seconds=CPU_SECONDS):
    """The process's own time, so that a busy machine does not count."""
    before = signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail(f"Too slow: {what}"))
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@cache
def trees():
    return {path: ast.parse(path.read_text("utf-8")) for path in sorted(PACKAGE.rglob("*.py"))}


def last_name(node):
    node = node.value if isinstance(node, ast.Subscript) else node
    return getattr(node, "id", None) or getattr(node, "attr", None)


@cache
def only_anchored():
    """The names of patterns that the package never scans a text with."""
    nodes = [node for tree in trees().values() for node in ast.walk(tree)]
    uses = {(last_name(n.value), n.attr) for n in nodes if isinstance(n, ast.Attribute)}
    return {name for name, use in uses if use in ANCHORED} - {n for n, u in uses if u in SCANNING}


def value_of(node, scope, assigned):
    """An expression's value. In an f-string, 1 stands in for what only a call would know."""
    with suppress(NameError):
        return eval(ast.unparse(node), scope)
    match node:
        case ast.Name(id=name):
            return value_of(assigned[name], scope, assigned)
        case ast.JoinedStr(values=parts):
            return "".join(str(value_of(part, scope, assigned)) for part in parts)
        case ast.FormattedValue(value=inner):
            with suppress(LookupError):
                return value_of(inner, scope, assigned)
            return 1
    raise LookupError(f"Make {ast.unparse(node)} a constant or an f-string, so that it is tested.")


def patterns_in(path):
    """Each pattern, and the method with which to try it."""
    nodes = list(ast.walk(trees()[path]))
    assert not any(isinstance(node, ast.ImportFrom) and node.module == "re" for node in nodes)
    assignments = [node for node in nodes if isinstance(node, ast.Assign)]
    assigned = {last_name(node.targets[0]): node.value for node in assignments}
    names = {part: last_name(node.targets[0]) for node in assignments for part in ast.walk(node)}
    for call in nodes:
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.args):
            continue
        owner, use = last_name(call.func.value), call.func.attr
        if use in {"re": {"compile", *ANCHORED, *SCANNING}, "str": OF_PANDAS}.get(owner, ()):
            module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
            scope = dict(vars(importlib.import_module(module.removesuffix(".__init__"))))
            source = value_of(call.args[0], scope, assigned)
            if owner == "str" and not any(sign in source for sign in "*+{"):
                continue  # plain text, which need not be a valid pattern
            flags = [n.attr for n in ast.walk(call) if isinstance(n, ast.Attribute)]
            flags = sum({re.RegexFlag[f] for f in flags if f in re.RegexFlag.__members__})
            anchored = use in ANCHORED or (use == "compile" and names.get(call) in only_anchored())
            yield re.compile(source, flags), "fullmatch" if anchored else "findall"


def letters(op, value):
    """Characters that this part of a pattern accepts, or probably does."""
    match op.name:
        case "LITERAL":
            return chr(value)
        case "RANGE":
            return chr(value[0])
        case "CATEGORY":
            return KINDS.get(value.name, "a <")
        case "IN" if value[0][0].name != "NEGATE":
            return "".join(letters(*member) for member in value)[:4]
    return "a1 <" if op.name in ("IN", "ANY", "NOT_LITERAL") else ""


def walk(parsed, start, found):
    """A text that matches. For each repetition, `found` gains a way there and what to repeat."""
    text = ""
    for op, value in parsed:
        if op.name.endswith("REPEAT"):
            least, most, body = value
            once = walk(body, start + text, found)
            if most > 100:
                units = {once, *letters(*body[0])} - {""}
                found |= {(start + text, unit) for unit in units}
                found |= {("", start + text + unit) for unit in units}
            text += once * least
        elif op.name == "BRANCH":
            text += min(walk(branch, start + text, found) for branch in value[1])
        elif op.name in ("SUBPATTERN", "ATOMIC_GROUP"):
            text += walk(value[-1] if op.name == "SUBPATTERN" else value, start + text, found)
        elif op.name.startswith("ASSERT"):
            walk(value[1], start + text, found)
        else:
            text += letters(op, value)[:1]
    return text


def try_long_texts(pattern, method):
    walk(_parser.parse(pattern.pattern, pattern.flags), "", found := set())
    for start, unit in sorted(found):
        text = start + unit * (LENGTH // len(unit)) + "\n\0"
        given = text.encode() if isinstance(pattern.pattern, bytes) else text
        with within_limit(f"{pattern.pattern!r}.{method} on {start!r} + {unit!r} * many"):
            getattr(pattern, method)(given)


def test_every_pattern_takes_linear_time():
    patterns = {each for path in trees() for each in patterns_in(path)}
    scripts = "".join(path.read_text("utf-8") for path in PACKAGE.rglob("*.js"))
    of_page = {(re.compile(source), "findall") for source in IN_JAVASCRIPT.findall(scripts)}
    assert len(patterns) > 30 and of_page and "RegExp" not in scripts
    for pattern, method in patterns | of_page:
        try_long_texts(pattern, method)


@pytest.mark.parametrize(
    ("source", "method"),
    [(r"([<>])=?\s*(.*\d.*)", "fullmatch"), (" *- *", "findall"), (r"(\d+,?)+", "fullmatch")],
)
def test_a_pattern_that_backtracks_is_caught(source, method, monkeypatch):
    monkeypatch.setattr(within_limit.__wrapped__, "__defaults__", (0.1,))
    with pytest.raises(pytest.fail.Exception, match="Too slow"):
        try_long_texts(re.compile(source), method)


@pytest.mark.parametrize(
    "unit", ["1", "1,", "<", "< ", "ab", "Jan ", "1:", "\N{COMBINING ACUTE ACCENT}\u0316"]
)
def test_long_cells_and_names_take_linear_time(unit, model):
    text = "a" + unit * (LENGTH // len(unit)) + "x"
    with within_limit(f"{unit!r} * many"):
        assert kind_of(text) == kind_of(text[1:]) == "label"
        assert split_unit(text) == (text, "") and read_zone(text) is None
        assert label_key(text.upper()) == label_key(text)
        assert match([text], [f"{text} "]) and suggestion(text, [text[::-1], text[:-1]])
        for choices in {"skip": text}, {text: 1}:
            with pytest.raises(InputError):
                Recipe.checked({"target": "y", **choices})
        for rows in [[text[1:], 1, 1]], pd.DataFrame(np.ones((1, 3)), columns=["a", "b", text]):
            with pytest.raises(InputError):
                model.predict(rows)
