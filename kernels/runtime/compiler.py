"""The one way that kernels are compiled and cached.

numba's own cache misses edits to callees and can swap entries between processes. Here each kernel
is one file, written by an atomic rename, in a folder named by a hash of all that shapes its code.
A file that fails its checksum is compiled again.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from llvmlite import ir
from numba import types
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from qrun.kernels.core.cache_folder import cache_folder, source_hash
from qrun.kernels.core.dtypes import INT64
from qrun.kernels.core.files import read_verified, write_verified
from qrun.kernels.runtime.loading import LOADING
from qrun.kernels.vector.memory import align_stack
from qrun.kernels.vector.trace import tracing
from qrun.kernels.vector.values import Vector

OPTIONS = {"_nrt": False, "error_model": "numpy", "boundscheck": False}
# What these names imply when NUMBA_CPU_FEATURES is empty. Other names get the portable code.
AVX2_CPUS = ("haswell", "broadwell", "skylake", "x86-64-v3", "znver1", "znver2", "znver3")

_loaded: dict[str, CompileResult] = {}  # dropping a result would unload its code


@cache
def _target() -> tuple[str, str, str]:
    triple, cpu, features = cpu_target.target_context.codegen().magic_tuple()
    return triple, cpu, features


def cpu_features() -> frozenset[str]:
    _, cpu, features = _target()
    if not features and cpu in AVX2_CPUS:
        return frozenset({"sse2", "avx", "avx2", "fma", "f16c"})
    return frozenset(flag[1:] for flag in features.split(",") if flag.startswith("+"))


@cache
def _folder() -> Path:
    tools = numba.__version__, llvmlite.__version__, sys.version, repr(numba.config.OPT)
    digest = hashlib.sha256(repr((source_hash(), tools, _target())).encode()).hexdigest()
    return cache_folder() / "kernels" / digest[:16]


def _compiled(name: str, function: Callable[..., Any], signature: Any, **options: bool) -> Any:
    with LOADING, global_compiler_lock:
        if name not in _loaded:
            path = _folder() / name
            if entry := read_verified(path):
                saved = pickle.loads(entry)
                _loaded[name] = CompileResult._rebuild(cpu_target.target_context, *saved)
            else:
                function.__qualname__ = name  # machine code is linked by this name
                dispatcher = numba.njit(signature, **OPTIONS, **options)(function)
                _loaded[name] = dispatcher.overloads[signature.args]
                with suppress(OSError):  # an unwritable cache only costs compile time
                    write_verified(path, pickle.dumps(_loaded[name]._reduce()))
        return _loaded[name]


def python_entry(function: Callable[..., Any], signature: Any) -> Callable[..., Any]:
    """`function` compiled for calls from Python, without numba's dispatch on argument types."""
    result = _compiled(function.__name__, function, signature, no_cfunc_wrapper=True)
    entry: Callable[..., Any] = result.entry_point
    return entry


def native_address(function: Callable[..., Any], signature: Any, name: str = "") -> int:
    """The address of `function` as a C function. A number stands for a procedure of integers."""
    if isinstance(signature, int):
        signature = types.void(*[types.int64] * signature)
    result = _compiled(name or function.__name__, function, signature, no_cpython_wrapper=True)
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name))


def _hash_of_trace(write: Callable[[Vector], None]) -> str:
    module = ir.Module()
    module.triple = _target()[0]
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [ir.IntType(64)]), "kernel")
    with tracing(ir.IRBuilder(function.append_basic_block()), cpu_features()):
        write(Vector(function.args[0], INT64))
    return hashlib.sha256(str(module).encode()).hexdigest()[:16]


def traced_address(name: str, write: Callable[[Vector], None], is_built_in: bool = True) -> int:
    """The address of the kernel that `write` traces, given the address of the kernel's frame.

    The folder's hash covers the built-in formulas. Any other kernel is also named by the code that
    it traces to, which costs several times as much as loading it.
    """
    if not is_built_in:
        name = f"{name}_{_hash_of_trace(write)}"

    def typer(typing_context: Any, frame: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            with tracing(builder, cpu_features()):
                align_stack()
                write(Vector(arguments[0], INT64))
            return context.get_dummy_value()

        return types.void(types.int64), emit

    body = intrinsic(typer)

    def kernel(frame: int) -> None:
        body(frame)

    return native_address(kernel, 1, name)
