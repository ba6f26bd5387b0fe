"""Instructions for measuring and waiting. The counter and the flush exist only on x86."""

lazy from llvmlite import ir

from qrun.kernels.core.dtypes import INT64
from qrun.kernels.vector.memory import pointer
from qrun.kernels.vector.trace import builder, call, has, is_arm, is_x86
from qrun.kernels.vector.values import Vector, int32, llvm_type

FULL_SYSTEM = 15  # the only scope of Arm's instruction barrier


def timestamp() -> Vector:
    return Vector(call("llvm.readcyclecounter", llvm_type(INT64)), INT64)


def flush_line(address: Vector) -> None:
    name = "llvm.x86.clflushopt" if has("clflushopt") else "llvm.x86.sse2.clflush"
    call(name, ir.VoidType(), pointer(address))


def wait_for_memory() -> None:
    call("llvm.x86.sse2.mfence", ir.VoidType())


def pause() -> None:
    """Wait some tens of nanoseconds. Arm's `yield` takes no time, but its full barrier does."""
    if is_x86():
        call("llvm.x86.sse2.pause", ir.VoidType())
    elif is_arm():
        call("llvm.aarch64.isb", ir.VoidType(), int32(FULL_SYSTEM))


def call_address(function: Vector, words: list[Vector]) -> None:
    kind = ir.FunctionType(ir.VoidType(), [word.value.type for word in words])
    builder().call(pointer(function, kind), [word.value for word in words])
