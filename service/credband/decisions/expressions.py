"""Arithmetic and comparisons on columns, as users type them. They are parsed, never executed."""

import ast
import operator
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from credband.errors import InputError
from credband.io.cells import match, suggestion
from credband.support.limits import require_at_most

LONGEST = 2000  # characters
DEEPEST = 100
# Of all constraints together, and of all requirements. A search computes each thousands of times.
MOST_COMPARISONS = 50
MOST_TERMS = 1000
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
FUNCTIONS = {"abs": np.abs, "sqrt": np.sqrt, "log": np.log, "exp": np.exp}
RELATIONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
SPELLINGS = {"≤": "<=", "≥": ">=", "≠": "!=", "^": "**", "\N{MINUS SIGN}": "-"}
GRAMMAR = "Use columns, numbers, + - * / ^, brackets, abs, sqrt, log and exp."
UNKNOWN = " Put a label in quotes. For a target, give its model, and keep it out of --where."

Values = Mapping[str, np.ndarray]


class Term(NamedTuple):
    value: Callable[[Values], Any]
    names: frozenset[str] = frozenset()
    """The columns that it reads."""
    column: str | None = None
    """If it is one column and no more."""
    text: str | None = None
    """If it is quoted text and no more."""
    size: int = 1
    """How many columns, numbers and operations it has."""

    def __call__(self, values: Values) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.value(values)


class Comparison(NamedTuple):
    left: Term
    relation: str
    """`<`, `<=`, `==` or `!=`: the others are turned round."""
    right: Term
    source: str

    @property
    def names(self) -> frozenset[str]:
        return self.left.names | self.right.names


def constant(number: float) -> Term:
    return Term(lambda _: np.float64(number))


def parse_term(text: str, columns: Collection[str]) -> Term:
    parser = _Parser(text, columns)
    return parser.number(parser.tree, 0)


def parse_comparisons(texts: Iterable[str], columns: Collection[str]) -> list[Comparison]:
    """One for each text, or two for such as `0.4 <= water/cement <= 0.6`."""
    found: list[Comparison] = []
    for text in texts:
        found += _comparisons(text, columns)
        require_at_most(len(found), MOST_COMPARISONS, "comparisons", "Keep those that can bind.")
        size = sum(each.left.size + each.right.size for each in found)
        require_at_most(size, MOST_TERMS, "columns, numbers and operations", "Shorten them.")
    return found


def _comparisons(text: str, columns: Collection[str]) -> Iterator[Comparison]:
    tree = (parser := _Parser(text, columns)).tree
    if not (isinstance(tree, ast.Compare) and all(type(op) in RELATIONS for op in tree.ops)):
        raise parser.fault("Give one comparison, such as a + b <= 10, and repeat for others.")
    terms = (parser.term(node, 0) for node in (tree.left, *tree.comparators))
    for (left, right), op in zip(pairwise(terms), tree.ops, strict=True):
        if (relation := RELATIONS[type(op)]).startswith(">"):
            left, relation, right = right, relation.replace(">", "<"), left
        yield Comparison(left, relation, right, text)


class _Parser:
    """Each column's name becomes a plain identifier, so that Python's grammar reads the rest."""

    def __init__(self, text: str, columns: Collection[str]) -> None:
        self._text, self._columns, self._found = text, columns, dict[str, str]()
        if not isinstance(text, str) or len(text) > LONGEST:
            raise InputError(f"An expression is text of at most {LONGEST:,} characters.")
        worded = (name for name in columns if re.search(r"[^\W\d]", name))
        bare = "|".join(map(re.escape, sorted(worded, key=len, reverse=True))) or "(?!)"
        pattern = rf"""(?i)`([^`]*)`|(?<![\w.])({bare})(?!\w)|'[^']*'|"[^"]*"|[<>!=]?=|."""
        whole = match([text], columns)
        source = self._name(text) if whole else re.sub(pattern, self._token, text)
        try:
            self.tree = ast.parse(source.strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self.fault(f"{GRAMMAR} A column's name may be put in `backticks`.") from None

    def fault(self, advice: str) -> InputError:
        return InputError(f"Cannot read {self._text!r:.200}. {advice}")

    def term(self, node: ast.expr, depth: int) -> Term:
        match node:
            case ast.Constant(value=str(text)):
                return Term(lambda _: np.nan, text=text)
            case ast.Constant(value=int(number) | float(number)) if abs(number) < 1e300:
                return constant(number)
            case ast.Name(id=key):
                name = self._found.get(key) or self._found[self._name(key)]
                return Term(operator.itemgetter(name), frozenset([name]), name)
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                function, operands = OPERATORS[type(op)], [left, right]
            case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
                function, operands = OPERATORS[type(sign)], [operand]
            case ast.Call(ast.Name(id=key), [operand], []) if key in FUNCTIONS:
                function, operands = FUNCTIONS[key], [operand]
            case _:
                raise self.fault(GRAMMAR)
        parts = [self.number(operand, depth + 1) for operand in operands]
        names = frozenset().union(*(part.names for part in parts))
        size = 1 + sum(part.size for part in parts)
        return Term(lambda given: function(*(p.value(given) for p in parts)), names, size=size)

    def number(self, node: ast.expr, depth: int) -> Term:
        if depth > DEEPEST:
            raise self.fault(f"It has more than {DEEPEST} steps.")
        if (term := self.term(node, depth)).text is not None:
            raise self.fault("Quotes are for labels. Put a column's name in `backticks`.")
        return term

    def _token(self, found: re.Match[str]) -> str:
        if (name := found[1] or found[2]) is not None:
            return f" {self._name(name)} "
        return "==" if found[0] == "=" else SPELLINGS.get(found[0], found[0])

    def _name(self, text: str) -> str:
        if not (known := match([text], self._columns)):
            hint = suggestion(text, self._columns) or UNKNOWN
            raise self.fault(f"There is no column {text!r:.100}.{hint}")
        self._found[key := f"_column_{len(self._found)}"] = known[text]
        return key
