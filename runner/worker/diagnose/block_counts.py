"""Running a copy of a numba function that counts how often each of its blocks runs.

The code alone cannot say which loop does the work, nor whether a vector loop is ever entered.
"""

import ctypes
import re
import uuid
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import _dynfunc
from numba.core.compiler_lock import global_compiler_lock
from numba.np.ufunc import _internal

from qrun.runner.core.kernels import Call
from qrun.runner.worker.diagnose import llvm_ir
from qrun.runner.worker.diagnose.numba_calls import Compiled, has_no_nan_flags

# The copy is only counted, so the time that LLVM would spend on making it fast is saved.
UNOPTIMIZED = "noinline optnone"


class CountingCopy:
    def __init__(self, compiled: Compiled) -> None:
        self.compiled, self._codegen = compiled, compiled.overload.library.codegen
        name = f"qrun.{uuid.uuid4().hex}"
        counters, entry = f"{name}.counters", f"{name}.entry"
        with global_compiler_lock:
            text = self._optimized_ir()
            self.module = llvm_ir.parse(text, counters)
            self._load(entry)
        self.has_no_nan_flags = has_no_nan_flags(text)
        engine = self._codegen._engine
        counts = ctypes.c_uint64 * len(self.module.blocks)
        self._counts = counts.from_address(engine.get_global_value_address(counters))
        self._function = self._callable(engine.get_function_address(entry))

    def _optimized_ir(self) -> str:
        """A ufunc's loop is in a module of its own, which only the JIT engine keeps."""
        entry = self.compiled.entry
        for module in self._codegen._engine._ee._modules:
            try:
                if not module.get_function(entry).is_declaration:
                    return str(module)
            except NameError:  # as llvmlite says that it has no such function
                continue
        raise LookupError(entry)

    def _load(self, entry: str) -> None:
        """Only `entry` is seen outside the copy, so nothing else can come to call it."""
        text = re.sub(
            r"^(define .*\)).* \{$", rf"\1 {UNOPTIMIZED} {{", self.module.counting, flags=re.M
        )
        module = llvm.parse_assembly(text)
        for function in module.functions:
            if function.name == self.compiled.entry:
                function.name, function.linkage = entry, "external"
            elif not function.is_declaration:
                function.linkage = "internal"
        self._library = self._codegen.create_library(entry)
        self._library._final_module = module
        self._library._finalize_final_module()

    def _callable(self, address: int) -> Callable[..., Any]:
        function, overload = self.compiled
        if self.compiled.is_ufunc:
            ufunc, codes = function.ufunc, [dtype.num for dtype in self.compiled.dtypes]
            loops: Any = (
                [address],
                [codes],
                ufunc.nin,
                ufunc.nout,
                [None],
                [],
                _internal.PyUFunc_None,
            )
            core = (
                [ufunc.signature, function.gufunc_builder.writable_args] if ufunc.signature else []
            )
            return _internal.fromfunc("counted", "", *loops, *core)  # type: ignore[no-any-return]
        module, environment = overload.fndesc.lookup_module(), overload.environment
        positional = _dynfunc.make_function(module, "counted", "", address, environment, ())

        def call(*args: Any, **kwargs: Any) -> Any:
            signature, parameters = function._compiler.pysig, numba.core.typing.fold_arguments
            return positional(
                *parameters(
                    signature,
                    args,
                    kwargs,
                    lambda index, parameter, value: value,
                    lambda index, parameter, default: numba.core.dispatcher.OmittedArg(default),
                    lambda index, parameter, values: tuple(values),
                )
            )

        return call

    def run(self, call: Call) -> tuple[Any, list[int]]:
        """What the call returns, and each block's count."""
        ctypes.memset(self._counts, 0, ctypes.sizeof(self._counts))
        threads = numba.get_num_threads()
        numba.set_num_threads(1)  # several would lose each other's counts
        try:
            return self._function(*call.args, **call.kwargs), list(self._counts)
        finally:
            numba.set_num_threads(threads)


_COPIES: dict[str, CountingCopy] = {}


def counting_copy(compiled: Compiled) -> CountingCopy:
    if compiled.entry not in _COPIES:
        _COPIES[compiled.entry] = CountingCopy(compiled)
    return _COPIES[compiled.entry]
