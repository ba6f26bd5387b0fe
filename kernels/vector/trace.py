"""The function being written, and the CPU that it is written for."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from llvmlite import ir


@dataclass(frozen=True)
class Trace:
    builder: ir.IRBuilder
    features: frozenset[str]


_current: ContextVar[Trace] = ContextVar("qrun_trace")


@contextmanager
def tracing(target: ir.IRBuilder, features: frozenset[str]) -> Iterator[None]:
    token = _current.set(Trace(target, features))
    try:
        yield
    finally:
        _current.reset(token)


def builder() -> ir.IRBuilder:
    return _current.get().builder


def has(*features: str) -> bool:
    return _current.get().features.issuperset(features)


def has_avx512() -> bool:
    return has("avx512f", "avx512bw", "avx512vl", "avx512dq")


def is_arm() -> bool:
    return str(builder().module.triple).startswith(("aarch64", "arm64"))


def register_bytes() -> int:
    return 64 if has_avx512() else 32 if has("avx2") else 16


def call(name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call an LLVM intrinsic or a C function, declaring it on first use."""
    module = builder().module
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = module.globals.get(name) or ir.Function(module, signature, name)
    return builder().call(function, arguments)
