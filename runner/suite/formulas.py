"""The arithmetic that `flops` and `bytes` are written in, such as `2*M*N*K`."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from functools import cache

from qrun.runner.core.errors import Problem, quote, unknown
from qrun.runner.suite.input_limits import MAX_FORMULA
from qrun.runner.suite.nodes import Node, Text, scalar

SIZE_NAME = "n"
OPERATORS: dict[type[ast.operator], Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: math.pow,
}
FUNCTIONS: dict[str, Callable[..., float]] = {
    "min": min,
    "max": max,
    "ceil": math.ceil,
    "sqrt": math.sqrt,
    "log2": math.log2,
}
EXPECTED = f"arithmetic such as 2*M*N, with + - * / // ^ and {', '.join(FUNCTIONS)}"
LARGEST_COUNT = 2**63


class BadFormula(Exception):
    pass


@cache
def _parsed(formula: str) -> ast.expr:
    """As elsewhere in a suite, `^` is a power."""
    try:
        return ast.parse(" ".join(formula.split()).replace("^", "**"), mode="eval").body
    except SyntaxError, ValueError:
        raise BadFormula(f"expected {EXPECTED}, found {quote(formula)}") from None


def _value(node: ast.expr, names: Mapping[str, float]) -> float:
    match node:
        case ast.Constant(int(number) | float(number)) if not isinstance(number, bool):
            return float(number)
        case ast.Name(name) if name in names:
            return names[name]
        case ast.Name(name):
            raise BadFormula(
                f"it needs a dim or a numeric param: {unknown('name', name, [*names])}"
            )
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand, names)
        case ast.BinOp(left, sign, right) if type(sign) in OPERATORS:
            return OPERATORS[type(sign)](_value(left, names), _value(right, names))
        case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
            return FUNCTIONS[name](*(_value(argument, names) for argument in arguments))
    raise BadFormula(f"expected {EXPECTED}, found {quote(ast.unparse(node))}")


def count_of(formula: str, names: Mapping[str, float]) -> int:
    try:
        value = _value(_parsed(formula), names)
    except (ArithmeticError, ValueError, TypeError) as error:
        raise BadFormula(f"{quote(formula)} cannot be worked out: {error}") from None
    if not 0 <= value < LARGEST_COUNT:
        raise BadFormula(f"{quote(formula)} comes to {value:g}, which is no count")
    return round(value)


def read_formula(node: Node) -> Text:
    """What its names mean is known only for each case."""
    text = scalar(node, EXPECTED)
    if len(text) > MAX_FORMULA:
        raise Problem(text.location, f"longer than the limit of {MAX_FORMULA} characters")
    try:
        _parsed(text)
    except BadFormula as error:
        raise Problem(text.location, str(error)) from None
    return text
