"""Public functions as builtins, since a Python wrapper would be most of a small call's cost.

Each is made from a plain Python function that can take every call. At its first call the builtin
is pointed at `native/binder.py`, which from then on hands only unusual calls and errors to Python.
Nothing else depends on these two modules' tricks: `builtin` could return the plain function.
"""

import ctypes
import sys
from collections.abc import Callable, Mapping
from inspect import Parameter, Signature, signature
from types import ModuleType
from typing import Any

import numpy as np

from qrun.kernels.core.interface import Interface
from qrun.kernels.runtime.layout import BoundFunction, CallArguments, DispatchTable
from qrun.kernels.runtime.loading import LOADING
from qrun.kernels.runtime.requirements import require_kernels, why_unchecked
from qrun.kernels.runtime.structs import WORD_BYTES, offset_of
lazy from qrun.kernels.runtime.native import binder

MODULE = "qrun.kernels"
FASTCALL_WITH_KEYWORDS = 0x80 | 0x02
# The field of `CallArguments` for each parameter that is neither an input nor a number.
OPTION_FIELDS = {
    "out": "values",
    "axis": "axis",
    "order": "axis",
    "keepdims": "keepdims",
    "format": "format",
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

    __slots__ = ("description",)  # the address of a `BoundFunction`, for the binder

    def __init__(
        self, method: _Method, description: BoundFunction, in_python: Any, alive: object
    ) -> None:
        super().__init__(MODULE)
        self.method, self.in_python, self.alive = method, in_python, (description, alive)
        self.description = description.address

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        require_kernels()
        with LOADING:
            self.method.code = binder.ADDRESS
        return self.in_python(*args, **kwargs)


def published(op: Interface, function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a plain function the op's name and summary, for errors, help() and pickle."""
    function.__name__ = function.__qualname__ = op.name
    function.__module__, function.__doc__ = MODULE, op.summary
    return function


def _describe(
    op: Interface,
    in_python: Callable[..., Any],
    parameters: list[Parameter],
    tables: DispatchTable | Mapping[str, int],
) -> BoundFunction:
    table = tables if isinstance(tables, DispatchTable) else None
    numbers = list(op.params) if table and table.numbers else []
    description = BoundFunction.new(
        len(parameters),
        table=table.address if table else 0,
        tables_by_format=0 if table else id(tables),
        in_python=id(in_python),
        as_array=id(np.asarray),
        scalar_type=id(np.generic),
        bool_type=id(bool),
        inputs=op.inputs,
        numbers=len(numbers),
        needs_positive=op.positive_params,
        positional_count=sum(p.kind is not Parameter.KEYWORD_ONLY for p in parameters),
        parameter_count=len(parameters),
    )
    slots = {name: offset_of(CallArguments, f) // WORD_BYTES for name, f in OPTION_FIELDS.items()}
    first_input = slots["out"] + 1
    slots |= {name: first_input + op.inputs + i for i, name in enumerate(numbers)}
    for position, parameter in enumerate(parameters):
        bound = description.parameters[position]
        bound.slot = first_input + position if position < op.inputs else slots[parameter.name]
        if parameter.kind is not Parameter.POSITIONAL_ONLY:
            bound.name = id(sys.intern(parameter.name))
        if parameter.default is not Parameter.empty:
            bound.default = id(parameter.default)
    return description


def builtin(
    op: Interface,
    in_python: Callable[..., Any],
    tables: DispatchTable | Mapping[str, int],
    shown: Signature | None = None,
) -> Callable[..., Any]:
    """`tables` is the op's table, or a dict that comes to hold a table's address for each format.

    The builtin has the signature `shown`, or else that of `in_python`.
    """
    in_python = published(op, in_python)
    if why_unchecked():
        return in_python
    given = (shown or signature(in_python)).parameters.values()
    parameters = [p.replace(annotation=p.empty) for p in given]
    bound = [p for p in parameters if p.kind is not Parameter.VAR_KEYWORD]
    doc = f"{op.name}{Signature(parameters)}\n--\n\n{op.summary}"
    call_owner = ctypes.cast(ctypes.pythonapi.PyObject_Vectorcall, ctypes.c_void_p)
    method = _Method(op.name.encode(), call_owner, FASTCALL_WITH_KEYWORDS, doc.encode())
    owner = _Owner(method, _describe(op, in_python, bound, tables), in_python, (bound, tables))
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))  # CPython reads `method` to the very end
    new_builtin = _NEW_BUILTIN(("PyCFunction_NewEx", ctypes.pythonapi))
    function: Callable[..., Any] = new_builtin(method, owner, MODULE)
    return function
