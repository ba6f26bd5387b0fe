"""x86 instructions that measurement needs. Callers test for x86, and have their own fallback."""

from llvmlite import ir

from qrun.kernels.dtypes import INT64
from qrun.kernels.vector.memory import pointer
from qrun.kernels.vector.trace import call, has
from qrun.kernels.vector.values import Vector, llvm_type


def timestamp() -> Vector:
    return Vector(call("llvm.readcyclecounter", llvm_type(INT64)), INT64)


def flush_line(address: Vector) -> None:
    name = "llvm.x86.clflushopt" if has("clflushopt") else "llvm.x86.sse2.clflush"
    call(name, ir.VoidType(), pointer(address))


def wait_for_memory() -> None:
    call("llvm.x86.sse2.mfence", ir.VoidType())
