"""The function being written, and the CPU that it is written for."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

lazy from llvmlite import ir

_current: ContextVar[tuple[ir.IRBuilder, frozenset[str]]]
_current = ContextVar("qrun_trace")


@contextmanager
def tracing(target: ir.IRBuilder, features: frozenset[str]) -> Iterator[None]:
    """In the block, operations on vectors append to `target`, for a CPU with these features."""
    token = _current.set((target, features))
    try:
        yield
    finally:
        _current.reset(token)


def builder() -> ir.IRBuilder:
    target, _ = _current.get()
    return target


def has(*features: str) -> bool:
    _, available = _current.get()
    return available.issuperset(features)


def has_avx512() -> bool:
    return has("avx512f", "avx512bw", "avx512vl", "avx512dq")


def is_arm() -> bool:
    return str(builder().module.triple).startswith(("aarch64", "arm64"))


def is_x86() -> bool:
    return str(builder().module.triple).startswith("x86")


def register_bytes() -> int:
    return 64 if has_avx512() else 32 if has("avx2") else 16


def call(name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call an LLVM intrinsic or a C function, declaring it on first use."""
    module = builder().module
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = module.globals.get(name) or ir.Function(module, signature, name)
    return builder().call(function, arguments)
