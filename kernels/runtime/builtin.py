"""Public functions as builtins, since a Python wrapper would be most of a small call's cost.

Each starts out passing its calls to Python. The first call points it at the compiled binder, which
from then on passes on only what is out of the ordinary, errors included.
"""

import ctypes
import sys
from collections.abc import Callable, Mapping
from inspect import Parameter, Signature
from types import ModuleType
from typing import Any

import numpy as np

from qrun.kernels.core.thread_limit import LIMIT
from qrun.kernels.records.op import BuiltinOp
from qrun.kernels.runtime import layout
from qrun.kernels.runtime.loading import LOADING
from qrun.kernels.runtime.requirements import why_unchecked
lazy from qrun.kernels.runtime.native import binder

FASTCALL_WITH_KEYWORDS = 0x80 | 0x02
NAMED_SLOTS = {
    "out": 0,
    "axis": layout.AXIS,
    "order": layout.AXIS,
    "keepdims": layout.KEEPDIMS,
    "format": layout.FORMAT,
}


class _Method(ctypes.Structure):
    """CPython's PyMethodDef."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("code", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_NEW_BUILTIN = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.POINTER(_Method), ctypes.py_object, ctypes.py_object
)


class _Owner(ModuleType):
    """A builtin's `__self__`. As it is a module, the builtin prints and pickles by its name."""

    __slots__ = ("description",)  # the address that the binder reads

    def __init__(self, method: _Method, words: list[int], in_python: Any, alive: object) -> None:
        super().__init__("qrun.kernels")
        self.method, self.in_python, self.alive = method, in_python, alive
        self.words = (ctypes.c_int64 * len(words))(*words)
        self.description = ctypes.addressof(self.words)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        with LOADING:
            self.method.code = binder.ADDRESS
        return self.in_python(*args, **kwargs)


def _parameter_words(op: BuiltinOp, parameters: list[Parameter]) -> list[int]:
    slots = {name: layout.NUMBERS + i for i, name in enumerate(op.params)} | NAMED_SLOTS
    words = []
    for place, parameter in enumerate(parameters):
        words += [
            0 if parameter.kind is Parameter.POSITIONAL_ONLY else id(sys.intern(parameter.name)),
            1 + place if place < op.inputs else slots[parameter.name],
            0 if parameter.default is Parameter.empty else id(parameter.default),
        ]
    return words


def builtin(
    op: BuiltinOp,
    in_python: Callable[..., Any],
    signature: Signature,
    tables: int | Mapping[str, int],
) -> Callable[..., Any]:
    """`tables` is the address of the op's table, or a dict that comes to hold one a format."""
    if why_unchecked():  # it raises when it needs a kernel, and the op's record stays usable
        return op.published(in_python)
    shown = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    bound = [p for p in shown if p.kind is not Parameter.VAR_KEYWORD]
    fields = {
        layout.TABLE: tables if isinstance(tables, int) else 0,
        layout.TABLES: id(tables),
        layout.IN_PYTHON: id(in_python),
        layout.THREAD_LIMIT: id(LIMIT),
        layout.AS_ARRAY: id(np.asarray),
        layout.SCALAR_TYPE: id(np.generic),
        layout.BOOL_TYPE: id(bool),
        layout.POSITIVE: op.positive_params,
        layout.POSITIONAL: sum(p.kind is not Parameter.KEYWORD_ONLY for p in bound),
        layout.PARAMETER_COUNT: len(bound),
    }
    words = [fields[word] for word in range(layout.PARAMETERS)] + _parameter_words(op, bound)
    in_python.__name__ = in_python.__qualname__ = op.name  # for Python's own complaints
    doc = f"{op.name}{Signature(shown)}\n--\n\n{op.summary}"
    call_owner = ctypes.cast(ctypes.pythonapi.PyObject_Vectorcall, ctypes.c_void_p)
    method = _Method(op.name.encode(), call_owner, FASTCALL_WITH_KEYWORDS, doc.encode())
    owner = _Owner(method, words, in_python, (op, bound, tables))
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))  # CPython reads `method` to the very end
    new_builtin = _NEW_BUILTIN(("PyCFunction_NewEx", ctypes.pythonapi))
    function: Callable[..., Any] = new_builtin(method, owner, owner.__name__)
    return function
