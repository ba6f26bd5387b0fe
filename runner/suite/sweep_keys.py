"""The sweep keys: the keys of a benchmark whose values are crossed to make its cases.

To add one, add a field to `CaseConfig`, declared with `one_of`, `per_operand` or `sweep`. Its
parsing, schema, `--set`, `exclude`, part of the case id, CSV column and advice all follow from that
field. Then make the worker act on `case.config.NAME`, and describe the key in docs/suites.md.

Choose as its default what qrun does without the key. Ids leave out a key at its default, so the
ids of existing cases stay as they are.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, Final, Literal, cast

from qrun.runner.core.errors import Problem
from qrun.runner.core.kernels import OPS
from qrun.runner.suite import params, schema
from qrun.runner.suite.data import DISTRIBUTIONS, Distribution, Source, read_data
from qrun.runner.suite.dtypes import DTYPES, read_dtype
from qrun.runner.suite.functions import Function, read_op
from qrun.runner.suite.nodes import ListNode, Node, Reader, Text
from qrun.runner.suite.scalars import NULLS, choice, read_boolean, read_integer, slashed
from qrun.runner.suite.shapes import LEVELS, SCALAR, WrittenShape, read_shapes, spell_shape

ALL: Final = "all"
type Axes = int | tuple[int, ...] | Literal["all"] | None


@dataclass(frozen=True, kw_only=True)
class SweepKey:
    """What `sweep` was told about a key."""

    read: Reader[Any]
    spell: Callable[[Any], str]
    description: str
    json_schema: schema.Schema
    takes_ranges: bool
    is_layout: bool


def sweep[Value](
    *,
    default: Value,
    read: Reader[Value],
    description: str,
    spell: Callable[[Value], str] = params.spell,
    suggestions: Sequence[object] = (),
    takes_ranges: bool = False,
    mapping_schema: schema.Schema | None = None,
    is_layout: bool = False,
) -> Value:
    """Declares a sweep key. Its values must be hashable.

    read: turns one value as written into a `Value`. scalars.py has the usual readers.
    description, suggestions: what an editor shows for the key, and offers as its values.
    spell: writes a value for ids and result files, in a form that `read` takes.
    takes_ranges: whether {from: 1, to: 8, times: 2} stands for several values.
    mapping_schema: for a key of which one value can be a mapping, that mapping's JSON Schema.
    is_layout: see `per_operand`, which sets it.
    """
    mapping_schema = schema.RANGE if takes_ranges else mapping_schema
    key = SweepKey(
        read=read,
        spell=spell,
        description=description,
        json_schema=schema.sweep(suggestions, mapping_schema),
        takes_ranges=takes_ranges,
        is_layout=is_layout,
    )
    return field(default=default, metadata={"key": key})


def one_of(words: Sequence[str], *, noun: str, description: str) -> str:
    """Declares a key that takes one of these words, by default the first.

    `noun` is what a word is called in messages, as in "unknown cache state 'hot'".
    """
    return sweep(
        default=words[0],
        read=choice(noun, words),
        spell=str,
        description=description,
        suggestions=words,
    )


def per_operand[Value](
    *,
    default: Value,
    read: Reader[Value],
    description: str,
    suggestions: Sequence[object] = (),
    takes_ranges: bool = False,
) -> tuple[Value, ...]:
    """Declares a key that says how operands lie in memory. `default` and `read` are for one.

    A suite gives one value for all operands, or one for each input and perhaps the output, as in
    `4/1`. The output's is the first input's unless it is given.
    """
    return sweep(
        default=(default,),
        read=slashed(read),
        spell=_spell_slashed,
        description=description,
        suggestions=suggestions,
        takes_ranges=takes_ranges,
        is_layout=True,
    )


def _spell_slashed(values: Sequence[object]) -> str:
    return "/".join(map(str, values))


def _spell_shapes(shapes: Sequence[WrittenShape]) -> str:
    return "/".join(map(spell_shape, shapes))


def _read_axes(node: Node) -> Axes:
    if isinstance(node, Text) and node.lower() in (ALL, *NULLS):
        return ALL
    items: Sequence[Node]
    if isinstance(node, Text) and node.startswith("(") and node.endswith(")"):
        items = [node.part(piece) for piece in node[1:-1].rstrip(", ").split(",")]
    else:
        items = node if isinstance(node, ListNode) else [node]
    axes = sorted(map(read_integer, items))
    if not axes or len(set(axes)) < len(axes):
        raise Problem(node.location, "a set of axes names at least one, and each once")
    return axes[0] if len(axes) == 1 else tuple(axes)


def _spell_axes(axes: Axes) -> str:
    if axes is None:
        return ""
    return ",".join(map(str, axes)) if isinstance(axes, tuple) else str(axes)


def _read_threads(node: Node) -> int | Literal["all"]:
    return ALL if isinstance(node, Text) and node.lower() == ALL else read_integer(node, least=1)


def _read_stride(node: Node) -> int:
    if not (stride := read_integer(node)):
        raise Problem(node.location, "a stride cannot be 0; to repeat a value, broadcast a shape")
    return stride


# Never changed once made. It is not frozen only because that slows the planning of large suites.
@dataclass(slots=True)
class CaseConfig:
    """One value of each sweep key. The fields are in the order in which ids name them."""

    ops: str | Function = sweep(
        default=cast(str | Function, ""),
        read=read_op,
        spell=str,
        description="A built-in op, file.py:function or package.module:function",
        suggestions=list(OPS),
    )
    shapes: tuple[WrittenShape, ...] = sweep(
        default=(),
        read=read_shapes,
        spell=_spell_shapes,
        description="Input shapes: 4096, 1e6, 32x256, MxK, 64x4/64x1",
        suggestions=[SCALAR, *LEVELS],
        takes_ranges=True,
    )
    dtypes: tuple[str, ...] = sweep(
        default=("float32",),
        read=slashed(read_dtype),
        spell=_spell_slashed,
        description="Element types",
        suggestions=DTYPES,
    )
    axes: Axes = sweep(
        default=None,
        read=_read_axes,
        spell=_spell_axes,
        description="An axis, a nested list of axes, or all",
        suggestions=[ALL],
        takes_ranges=True,
    )
    orders: tuple[str, ...] = per_operand(
        default="C",
        read=choice("order", ["C", "F"]),
        description="Memory orders",
        suggestions=["C", "F", "C/F"],
    )
    inplace: bool = sweep(
        default=False,
        read=read_boolean,
        description="Whether the output is the first input",
        suggestions=[False, True],
    )
    strides: tuple[int, ...] = per_operand(
        default=1,
        read=_read_stride,
        description="Element steps on the fastest axis, such as 4/1",
        takes_ranges=True,
    )
    offsets: tuple[int, ...] = per_operand(
        default=0,
        read=partial(read_integer, least=0, most=4096),
        description="Bytes past a 64-byte boundary",
        takes_ranges=True,
    )
    data: tuple[Source, ...] = sweep(
        default=(Distribution(),),
        read=read_data,
        spell=_spell_slashed,
        description="A distribution, a tensor file or a function",
        suggestions=list(DISTRIBUTIONS),
        mapping_schema=schema.DATA,
    )
    threads: int | Literal["all"] = sweep(
        default=1,
        read=_read_threads,
        description="A thread count, or all",
        suggestions=[ALL],
        takes_ranges=True,
    )
    cache: str = one_of(
        ["warm", "cold"],
        noun="cache state",
        description="Whether operands are in the cache at each call",
    )
    calls: str = one_of(
        ["python", "native"],
        noun="way to call",
        description="From the interpreter, or from a compiled loop; on a GPU, its busy time",
    )
    device: str = one_of(["cpu", "cuda"], noun="device", description="Where the operands are")
    gradients: bool = sweep(
        default=False,
        read=read_boolean,
        description="Whether the backward pass is timed and checked too",
        suggestions=[False, True],
    )

    @property
    def is_on_gpu(self) -> bool:
        return self.device != "cpu"

    @property
    def times_gpu_activity(self) -> bool:
        return self.is_on_gpu and self.calls == "native"


SWEEP_KEYS: dict[str, SweepKey] = {item.name: item.metadata["key"] for item in fields(CaseConfig)}
LAYOUT_KEYS = tuple(name for name, key in SWEEP_KEYS.items() if key.is_layout)
DEFAULT_CONFIG = CaseConfig()
DEFAULT_VALUES = {
    name: key.spell(getattr(DEFAULT_CONFIG, name)) for name, key in SWEEP_KEYS.items()
}
