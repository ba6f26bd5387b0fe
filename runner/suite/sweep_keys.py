"""The sweep keys. A `Point` holds one value of each; its fields say how they are read and spelled.

The suite model, the schema, case ids and result files all follow from these fields.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

from qrun.runner.core.errors import Problem
from qrun.runner.core.kernels import NUMBERS, OPS, QUANTIZED
from qrun.runner.suite.data import DISTRIBUTIONS, Distribution, Source, read_data
from qrun.runner.suite.functions import Function, read_op
from qrun.runner.suite.nodes import Items, Node, Text, scalar
from qrun.runner.suite.scalars import (
    NULLS,
    Reader,
    choice,
    read_boolean,
    read_integer,
    slashed,
    spell,
)
from qrun.runner.suite.shapes import LEVELS, SCALAR, WrittenShape, read_shapes, spell_shape

ALL = "all"
# The user's own ops take these too.
OTHER_DTYPES = ("bool", "uint16", "uint32", "uint64", "complex64", "complex128")
DTYPES = NUMBERS + QUANTIZED + OTHER_DTYPES
DTYPE_ALIASES = {
    **{
        re.sub(r"loat|int(?=\d)", lambda m: "i" if m[0] == "int" else "", name): name
        for name in NUMBERS
    },
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    "bool_": "bool",
    "boolean": "bool",
    "c64": "complex64",
    "c128": "complex128",
    "fp16": "float16",
    "fp32": "float32",
    "fp64": "float64",
    "half": "float16",
    "single": "float32",
    "double": "float64",
}
_read_dtype_name = choice("dtype", DTYPES, DTYPE_ALIASES)


def _read_dtype(node: Node) -> str:
    text = scalar(node, "a dtype")
    if text.lower() in ("float", "int", "uint", "complex"):
        bits = 64 if text.lower() == "complex" else 32
        remedy = f"write {text}{bits} or {text}{2 * bits}"
        raise Problem(text.location, f"libraries differ on the size of {text}; {remedy}")
    return _read_dtype_name(text.part(re.sub(r"^(np|numpy|torch)\.", "", text)))


def _read_axes(node: Node) -> int | tuple[int, ...] | str:
    if isinstance(node, Text) and node.lower() in (ALL, *NULLS):
        return ALL
    if isinstance(node, Text) and node[:1] + node[-1:] == "()":
        items: Sequence[Node] = [node.part(piece) for piece in node[1:-1].rstrip(", ").split(",")]
    else:
        items = node if isinstance(node, Items) else [node]
    axes = sorted(map(read_integer, items))
    if not axes or len(set(axes)) < len(axes):
        raise Problem(node.location, "a set of axes names at least one, and each once")
    return axes[0] if len(axes) == 1 else tuple(axes)


def _spell_axes(axes: Any) -> str:
    return (
        "" if axes is None else ",".join(map(str, axes)) if isinstance(axes, tuple) else str(axes)
    )


def _read_threads(node: Node) -> int | str:
    return ALL if isinstance(node, Text) and node.lower() == ALL else read_integer(node, least=1)


def _read_stride(node: Node) -> int:
    if not (stride := read_integer(node)):
        raise Problem(node.location, "a stride cannot be 0; to repeat a value, broadcast a shape")
    return stride


def _joined(spell_one: Callable[[Any], str] = str) -> Callable[[Sequence[Any]], str]:
    return lambda values: "/".join(map(spell_one, values))


@dataclass(frozen=True)
class SweepKey:
    read: Reader
    spell: Callable[[Any], str]
    description: str
    examples: Sequence[Any] = ()
    ranges: bool = True  # whether a mapping among its values is a range


def sweep(default: Any, *facts: Any, **options: Any) -> Any:
    return field(default=default, metadata={"key": SweepKey(*facts, **options)})


def one_of(words: Sequence[str], kind: str, description: str) -> Any:
    """The first is the default."""
    return sweep(words[0], choice(kind, words), str, description, words, ranges=False)


@dataclass(frozen=True, slots=True)
class CaseConfig:
    ops: str | Function = sweep(
        "",
        read_op,
        str,
        "A built-in op, file.py:function or package.module:function",
        list(OPS),
        ranges=False,
    )
    shapes: tuple[WrittenShape, ...] = sweep(
        (),
        read_shapes,
        _joined(spell_shape),
        "Input shapes: 4096, 1e6, 32x256, MxK, 64x4/64x1",
        [SCALAR, *LEVELS],
    )
    dtypes: tuple[str, ...] = sweep(
        ("float32",),
        slashed(_read_dtype),
        _joined(),
        "Element types",
        DTYPES,
        ranges=False,
    )
    axes: int | tuple[int, ...] | str | None = sweep(
        None, _read_axes, _spell_axes, "An axis, a nested list of axes, or all", [ALL]
    )
    orders: tuple[str, ...] = sweep(
        ("C",),
        slashed(choice("order", "CF")),
        _joined(),
        "Memory orders",
        ["C", "F", "C/F"],
        ranges=False,
    )
    inplace: bool = sweep(
        False,
        read_boolean,
        spell,
        "Whether the output is the first input",
        [False, True],
        ranges=False,
    )
    strides: tuple[int, ...] = sweep(
        (1,), slashed(_read_stride), _joined(), "Element steps on the fastest axis, such as 4/1"
    )
    offsets: tuple[int, ...] = sweep(
        (0,),
        slashed(partial(read_integer, least=0, most=4096)),
        _joined(),
        "Bytes past a 64-byte boundary",
    )
    data: tuple[Source, ...] = sweep(
        (Distribution(),),
        read_data,
        _joined(),
        "A distribution, a tensor file or a function",
        list(DISTRIBUTIONS),
        ranges=False,
    )
    threads: int | str = sweep(1, _read_threads, str, "A thread count, or all", [ALL])
    cache: str = one_of(
        ["warm", "cold"], "cache state", "Whether operands are in the cache at each call"
    )
    calls: str = one_of(
        ["python", "native"], "way to call", "From the interpreter, or from a compiled loop"
    )


SWEEP_KEYS: dict[str, SweepKey] = {item.name: item.metadata["key"] for item in fields(CaseConfig)}
DEFAULT_CONFIG = CaseConfig()
DEFAULT_VALUES = {
    name: key.spell(getattr(DEFAULT_CONFIG, name)) for name, key in SWEEP_KEYS.items()
}
