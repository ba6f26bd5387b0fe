"""Instructions that measurement needs. The counter and the flush are x86's: callers test for it."""

lazy from llvmlite import ir

from qrun.kernels.core.dtypes import INT64
from qrun.kernels.vector.memory import pointer
from qrun.kernels.vector.trace import builder, call, has
from qrun.kernels.vector.values import Vector, llvm_type


def timestamp() -> Vector:
    return Vector(call("llvm.readcyclecounter", llvm_type(INT64)), INT64)


def flush_line(address: Vector) -> None:
    name = "llvm.x86.clflushopt" if has("clflushopt") else "llvm.x86.sse2.clflush"
    call(name, ir.VoidType(), pointer(address))


def wait_for_memory() -> None:
    call("llvm.x86.sse2.mfence", ir.VoidType())


def call_address(function: Vector, words: list[Vector]) -> None:
    kind = ir.FunctionType(ir.VoidType(), [word.value.type for word in words])
    builder().call(pointer(function, kind), [word.value for word in words])
