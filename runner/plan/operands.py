"""From per-operand values as written to each operand, and back to their shortest spelling."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from qrun.runner.core.kernels import Shape
from qrun.runner.machine.caches import working_set
from qrun.runner.plan.case import Layout
from qrun.runner.suite.shapes import LEVELS, SCALAR

WHOLE_BLOCKS = 256


class CannotRun(Exception):
    """A known combination that makes no sense, and so is skipped."""


def per_input[Value](
    values: Sequence[Value], inputs: int, key: str, has_output: bool = True
) -> tuple[Value, ...]:
    if len(values) == 1:
        return (values[0],) * inputs
    if len(values) not in (inputs, inputs + has_output):
        raise CannotRun(
            f"{len(values)} {key} do not suit an op with {inputs} input{'s' * (inputs > 1)}"
        )
    return tuple(values[:inputs])


def of_output[Value](values: Sequence[Value], inputs: int) -> Value | None:
    return values[inputs] if len(values) == inputs + 1 else None


def shortest[Value](
    values: tuple[Value, ...], inputs: int, usual_output: Any = None
) -> tuple[Value, ...]:
    """Without an output that is what it would be anyway, and as one value if the inputs agree."""
    if len(values) == inputs + 1 and values[-1] == usual_output:
        values = values[:-1]
    return values[:1] if len(values) == inputs and len(set(values)) == 1 else values


@lru_cache(maxsize=1024)
def layouts(
    orders: tuple[str, ...], strides: tuple[int, ...], offsets: tuple[int, ...], inputs: int
) -> list[Layout]:
    """Each input's, then the output's."""
    columns: list[tuple[Any, ...]] = []
    for key, values in (("orders", orders), ("strides", strides), ("offsets", offsets)):
        output = values[inputs] if len(values) > inputs else values[0]
        columns.append((*per_input(values, inputs, key), output))
    return [Layout(*row) for row in zip(*columns, strict=True)]


def resolve_shapes(
    shapes: Sequence[Any], bytes_per_value: float, caches: Mapping[str, int]
) -> list[Shape | None]:
    def resolve(shape: Any) -> Shape | None:
        if shape not in LEVELS:
            return None if shape == SCALAR else shape
        if shape not in (*caches, "RAM"):
            raise CannotRun(f"this machine reports no {shape} cache")
        return (
            max(1, int(working_set(shape, caches) / bytes_per_value / WHOLE_BLOCKS)) * WHOLE_BLOCKS,
        )

    return [resolve(shape) for shape in shapes]
