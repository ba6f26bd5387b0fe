"""What planning must know of the machine, the user's functions and their files."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from qrun.runner.core.kernels import Shape
from qrun.runner.suite.functions import Function


@dataclass(frozen=True)
class FunctionInfo:
    positional: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    named: frozenset[str] = frozenset()  # what can be passed by name
    takes_any_name: bool = False
    ufunc_inputs: int | None = None
    is_njit: bool = False
    fingerprint: str = ""
    files: tuple[Path, ...] = ()  # the user's own that it needs, its module's first
    failure: str = ""  # why it cannot be imported
    detail: str = ""
    is_misnamed: bool = False  # the fault lies in the suite or the file's syntax
    is_absent: bool = False

    @property
    def has_out(self) -> bool:
        return self.ufunc_inputs is not None or "out" in self.named or "out" in self.positional

    def takes(self, name: str) -> bool:
        return self.takes_any_name or name in self.named

    def input_count(self, params: Collection[str]) -> int:
        inputs = [
            n for n in self.required if n in self.positional and n not in ("out", "axis", *params)
        ]
        return self.ufunc_inputs or len(inputs) or 1


@dataclass(frozen=True)
class PlanContext:
    cpus: int
    caches: Mapping[str, int]  # bytes by level, as one core sees them
    installed: Collection[str]  # peers
    functions: Mapping[Function, FunctionInfo] = field(default_factory=dict)
    # By path: each tensor's shape, or why the file cannot be read.
    tensors: Mapping[str, Mapping[str, Shape] | str] = field(default_factory=dict)
