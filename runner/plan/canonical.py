"""A case's canonical form and its id.

A case can be written in several ways: `f32/f32` is `f32`, and `axes` means nothing to `add`. All of
them get one form and so one id, by which duplicates collapse and runs are compared.
"""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from qrun.runner.core.kernels import BuiltinOp, Op, storage
from qrun.runner.suite.params import spell
from qrun.runner.suite.shapes import WrittenShape
from qrun.runner.suite.sweep_keys import DEFAULT_CONFIG, LAYOUT_KEYS, SWEEP_KEYS, Axes, CaseConfig

ALWAYS_IN_ID = ("ops", "shapes", "dtypes")


def shortest[Value](
    values: tuple[Value, ...], inputs: int, usual_output: Value | None = None
) -> tuple[Value, ...]:
    """Drops the output's value if it is the usual one, then merges the inputs' if they agree."""
    if len(values) == 1:
        return values
    if len(values) == inputs + 1 and values[-1] == usual_output:
        values = values[:-1]
    return values[:1] if len(values) == inputs and len(set(values)) == 1 else values


def canonical_config(
    written: CaseConfig, op: Op, inputs: int, shapes: tuple[WrittenShape, ...], axes: Axes
) -> CaseConfig:
    """`written` with these shapes and axes, and with per-operand values at their shortest."""
    dtypes, data = written.dtypes, shortest(written.data, inputs)
    if len(dtypes) > 1:
        dtypes = shortest(dtypes, inputs, result_dtype_name(op, dtypes[:inputs]))
    layout: dict[str, Any] = {}
    for name in LAYOUT_KEYS:
        if len(values := getattr(written, name)) > 1:
            layout[name] = shortest(values, inputs, usual_output=values[0])
    if not layout and (shapes, dtypes, axes, data) == (
        written.shapes,
        written.dtypes,
        written.axes,
        written.data,
    ):
        return written  # copying it is a good part of the time that a case takes to plan
    return replace(written, shapes=shapes, dtypes=dtypes, axes=axes, data=data, **layout)


@lru_cache(maxsize=4096)
def result_dtype_name(op: Op, dtypes: tuple[str, ...]) -> str | None:
    """The dtype of the op's result as a suite names it, if that is known before the op runs."""
    if not isinstance(op, BuiltinOp):
        return None
    if dtypes[0] in op.dtypes and set(dtypes) == {"bfloat16"}:
        return "bfloat16"
    with suppress(TypeError):
        name = op.result_dtype([storage(dtype) for dtype in dtypes]).name
        return f"q{name}" if f"q{name}" in op.dtypes else name
    return None


def keys_for_id(swept: Collection[str]) -> list[str]:
    """Those of a row's sweep keys that an id may have to name, in the id's order."""
    return [name for name in SWEEP_KEYS if name in swept and name not in ALWAYS_IN_ID]


def case_id(
    benchmark: str, config: CaseConfig, keys: Iterable[str], params: Mapping[str, object]
) -> str:
    """Such as `binary:add:32x256:int8:orders=C/F`. It leaves out `keys` that have their default."""
    parts = [benchmark] if benchmark else []
    parts += [SWEEP_KEYS[name].spell(getattr(config, name)) for name in ALWAYS_IN_ID]
    for name in keys:
        if (value := getattr(config, name)) != getattr(DEFAULT_CONFIG, name):
            parts.append(f"{name}={SWEEP_KEYS[name].spell(value)}")
    for name, value in params.items():
        prefix = "params." if name in SWEEP_KEYS else ""
        parts.append(f"{prefix}{name}={spell(value)}")
    return ":".join(parts)
