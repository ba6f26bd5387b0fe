"""A case's sweep keys as typed values. Result files hold them as text, which only this reads.

The suite's own readers do not serve: a result may hold what no suite can ask for, such as the dtype
`object` that a data function returned.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from qrun.runner.core.records import CaseResult
from qrun.runner.suite.shapes import SCALAR

type Shape = tuple[int, ...] | str  # its lengths, or a word such as `scalar`


def values_of(case: CaseResult) -> dict[str, str]:
    """Its sweep keys and parameters as text. A suite reads `none` as it reads `null`."""
    params = {
        f"params.{name}" if name in case.keys else name: "none" if value == "null" else value
        for name, value in case.params.items()
    }
    return case.keys | params


def short_value(key: str, text: str) -> str:
    """A key's value without the file that holds the function or the tensor."""
    if key == "ops":
        return text.rpartition(":")[2]
    if key == "data":
        return text.partition("#")[2] or text
    return text


def _read_shape(text: str) -> Shape:
    lengths = text.split("x")
    return tuple(map(int, lengths)) if all(map(str.isdecimal, lengths)) else text


def _unit_axes(shape: Shape) -> tuple[bool, ...]:
    if isinstance(shape, str):
        return (shape == SCALAR,)
    return tuple(length == 1 for length in shape)


def _of_operand[Value](values: tuple[Value, ...], operand: int) -> Value:
    """An operand for which no value is written has the first one's."""
    return values[operand] if operand < len(values) else values[0]


@dataclass(frozen=True)
class CaseKeys:
    texts: Mapping[str, str]  # `CaseResult.keys`

    @property
    def op(self) -> str:
        """The name of a built-in op, or `file.py:function`."""
        return self.texts["ops"]

    @property
    def op_name(self) -> str:
        return short_value("ops", self.op)

    @property
    def is_users_op(self) -> bool:
        return ":" in self.op

    @cached_property
    def shapes(self) -> tuple[Shape, ...]:
        """One for each input, or one that they all have."""
        return tuple(map(_read_shape, self.texts["shapes"].split("/")))

    @property
    def first_input_size(self) -> int:
        return 1 if isinstance(self.shapes[0], str) else math.prod(self.shapes[0])

    @cached_property
    def broadcast_pattern(self) -> tuple[tuple[bool, ...], ...]:
        """Which axes of each input have length 1. Shapes that differ only in size agree in this."""
        return tuple(map(_unit_axes, self.shapes))

    @cached_property
    def dtypes(self) -> tuple[str, ...]:
        """One for each operand, or one that they all have."""
        return tuple(self.texts["dtypes"].split("/"))

    @property
    def axes(self) -> tuple[int, ...] | Literal["all"]:
        """Empty if the op takes none."""
        text = self.texts["axes"]
        if text == "all":
            return "all"
        return tuple(map(int, text.split(","))) if text else ()

    def order_of(self, operand: int) -> str:
        return _of_operand(tuple(self.texts["orders"].split("/")), operand)

    def stride_of(self, operand: int) -> int:
        return int(_of_operand(tuple(self.texts["strides"].split("/")), operand))

    @property
    def is_in_place(self) -> bool:
        return self.texts["inplace"] == "true"

    @property
    def is_on_gpu(self) -> bool:
        return self.texts.get("device", "cpu") != "cpu"

    @property
    def has_gradients(self) -> bool:
        return self.texts.get("gradients") == "true"

    @property
    def has_cold_cache(self) -> bool:
        return self.texts["cache"] == "cold"

    @property
    def has_native_calls(self) -> bool:
        return self.texts["calls"] == "native"
