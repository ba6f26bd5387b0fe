"""What planning must know of the machine, the user's functions and their files."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from qrun.runner.core.kernels import Shape
from qrun.runner.suite.functions import Function


@dataclass(frozen=True)
class FunctionInfo:
    """What a worker found when it imported one of the user's functions."""

    # The names of its parameters: those that can be passed by position, those without a default,
    # and those that can be passed by name.
    positional: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    named: frozenset[str] = frozenset()
    preset: frozenset[str] = frozenset()  # those whose default is an object, such as an array
    takes_any_name: bool = False
    ufunc_inputs: int | None = None
    is_njit: bool = False
    takes_any_number: bool = False  # of inputs
    arrays: str | None = None  # the library whose arrays it takes, where that is sure
    fingerprint: str = ""  # a hash of its code
    files: tuple[Path, ...] = ()  # the user's files that it needs, its own module first
    is_installed: bool = False  # it is a library's, and so not the user's to change
    failure: str = ""  # why it cannot be imported
    detail: str = ""  # the failure's traceback
    is_misnamed: bool = False  # the failure is a wrong name in the suite, or a syntax error
    is_absent: bool = False  # the function or its file does not exist

    @property
    def has_out(self) -> bool:
        return self.ufunc_inputs is not None or "out" in self.named or "out" in self.positional

    def takes(self, name: str) -> bool:
        return self.takes_any_name or name in self.named

    def input_count(self, params: Collection[str]) -> int:
        """How many arrays it takes, if it is given these parameters by name."""
        not_inputs = ("out", "axis", *params)
        inputs = [
            name for name in self.required if name in self.positional and name not in not_inputs
        ]
        return self.ufunc_inputs or len(inputs) or 1


@dataclass(frozen=True)
class PlanContext:
    cpus: int
    caches: Mapping[str, int]  # bytes by level, as one core sees them
    installed: Collection[str]  # the names of the peers that are
    has_numba: bool
    functions: Mapping[Function, FunctionInfo] = field(default_factory=dict)
    # By path: each tensor's shape, or why the file cannot be read.
    tensors: Mapping[str, Mapping[str, Shape] | str] = field(default_factory=dict)
    libraries: Mapping[str, str] = field(default_factory=dict)  # versions, of those in use
    uses_gpu: bool = False
