"""Loops, branches and variables in traced code."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

lazy from llvmlite import ir

from qrun.kernels.core.dtypes import INT64
from qrun.kernels.vector.trace import builder, call
from qrun.kernels.vector.values import Vector, VectorLike, alike, llvm_type


def _allocate(kind: ir.Type) -> ir.Value:
    with builder().goto_entry_block():
        return builder().alloca(kind)


class Variable:
    """A value that a loop or a branch changes."""

    def __init__(self, initial: VectorLike) -> None:
        (self._initial,) = alike(initial)
        self._slot = _allocate(self._initial.value.type)
        self.set(self._initial)

    def get(self) -> Vector:
        return Vector(builder().load(self._slot), self._initial.dtype)

    def set(self, value: VectorLike) -> None:
        builder().store(alike(value, self._initial)[0].value, self._slot)

    def add(self, value: VectorLike) -> None:
        self.set(self.get() + value)


class Variables:
    """Several variables that are read and set together."""

    def __init__(self, initial: Sequence[Vector]) -> None:
        self._each = [Variable(value) for value in initial]

    def get(self) -> list[Vector]:
        return [variable.get() for variable in self._each]

    def set(self, values: Sequence[Vector]) -> None:
        for variable, value in zip(self._each, values, strict=True):
            variable.set(value)


def scratch(size: int) -> Vector:
    """The address of `size` bytes of stack, aligned to a cache line."""
    slot = _allocate(ir.ArrayType(ir.IntType(8), size))
    slot.align = 64
    return Vector(builder().ptrtoint(slot, llvm_type(INT64)), INT64)


def unlikely(condition: Vector) -> Vector:
    """The condition, with a hint that moves the code that it guards out of the usual path."""
    bit = condition.value.type
    return Vector(call("llvm.expect.i1", bit, condition.value, bit(0)), condition.dtype)


@contextmanager
def when(condition: Vector) -> Iterator[None]:
    with builder().if_then(condition.value):
        yield


@contextmanager
def loop(start: VectorLike, stop: VectorLike, step: VectorLike = 1) -> Iterator[Vector]:
    """`for index in range(start, stop, step)`, for a positive step."""
    counter = Variable(start)
    with loop_while(lambda: counter.get() < stop):
        index = counter.get()
        yield index
        counter.set(index + step)


@contextmanager
def loop_while(condition: Callable[[], Vector]) -> Iterator[None]:
    test, body, end = (builder().append_basic_block(name) for name in ("test", "body", "end"))
    builder().branch(test)
    builder().position_at_end(test)
    builder().cbranch(condition().value, body, end)
    builder().position_at_end(body)
    yield
    # Traced code states its own width; LLVM's unrolling would only add compile time.
    module = builder().module
    hints = [module.add_metadata([f"llvm.loop.{hint}"]) for hint in ("unroll.disable",)]
    identity = module.add_metadata([body.name, builder().function.name, *hints])
    identity.operands = (identity, *hints)
    builder().branch(test).set_metadata("llvm.loop", identity)
    builder().position_at_end(end)
