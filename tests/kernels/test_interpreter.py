"""What the kernels assume of CPython's and NumPy's internals, against their C headers."""

import ctypes
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from qrun import kernels as k
from qrun.kernels.runtime import builtin, layout
from qrun.kernels.runtime.native import addresses, binder, objects

INCLUDES = sysconfig.get_path("include"), np.get_include()
HEADERS = "Python.h", "stddef.h", "numpy/arrayobject.h"
PROTOTYPES = {
    "PyBytes_FromStringAndSize": "PyObject *(const char *, Py_ssize_t)",
    "PyCFunction_NewEx": "PyObject *(PyMethodDef *, PyObject *, PyObject *)",
    "PyCapsule_GetPointer": "void *(PyObject *, const char *)",
    "PyContextVar_Get": "int (PyObject *, PyObject *, PyObject **)",
    "PyDict_GetItemWithError": "PyObject *(PyObject *, PyObject *)",
    "PyErr_Clear": "void (void)",
    "PyEval_RestoreThread": "void (PyThreadState *)",
    "PyEval_SaveThread": "PyThreadState *(void)",
    "PyFloat_AsDouble": "double (PyObject *)",
    "PyLong_AsLongLongAndOverflow": "long long (PyObject *, int *)",
    "PyLong_AsSsize_t": "Py_ssize_t (PyObject *)",
    "PyLong_FromLongLong": "PyObject *(long long)",
    "PyMem_RawCalloc": "void *(size_t, size_t)",
    "PyMem_RawFree": "void (void *)",
    "PyMem_RawMalloc": "void *(size_t)",
    "PyObject_IsTrue": "int (PyObject *)",
    "PyObject_Vectorcall": "PyObject *(PyObject *, PyObject *const *, size_t, PyObject *)",
    "PyThread_acquire_lock_timed": "PyLockStatus (PyThread_type_lock, long long, int)",
    "PyThread_allocate_lock": "PyThread_type_lock (void)",
    "PyThread_release_lock": "void (PyThread_type_lock)",
    "PyThread_start_new_thread": "unsigned long (void (*)(void *), void *)",
    "PyTuple_GetItem": "PyObject *(PyObject *, Py_ssize_t)",
    "PyTuple_Size": "Py_ssize_t (PyObject *)",
    "PyType_IsSubtype": "int (PyTypeObject *, PyTypeObject *)",
    "Py_DecRef": "void (PyObject *)",
    "Py_IncRef": "void (PyObject *)",
}
NUMPY_PROTOTYPES = {
    "PyArray_Return": "PyObject *(PyArrayObject *)",
    "PyArray_NewFromDescr": "PyObject *(PyTypeObject *, PyArray_Descr *, int, const npy_intp *, const npy_intp *, void *, int, PyObject *)",
}
# Each field's offset and size, as the kernels read or write it.
FIELDS = {
    ("PyObject", "ob_type"): (objects.HEAD - 8, 8),
    ("PyArrayObject_fields", "data"): (objects.ArrayOffset.DATA, 8),
    ("PyArrayObject_fields", "nd"): (objects.ArrayOffset.RANK, 4),
    ("PyArrayObject_fields", "dimensions"): (objects.ArrayOffset.SHAPE, 8),
    ("PyArrayObject_fields", "strides"): (objects.ArrayOffset.STRIDES, 8),
    ("PyArrayObject_fields", "descr"): (objects.ArrayOffset.DTYPE, 8),
    ("PyArrayObject_fields", "flags"): (objects.ArrayOffset.FLAGS, 4),
    ("PyArray_Descr", "byteorder"): (objects.DtypeOffset.BYTE_ORDER, 1),
    ("PyArray_Descr", "type_num"): (objects.DtypeOffset.TYPE_NUMBER, 4),
    ("PyMethodDef", "ml_name"): (builtin._Method.name.offset, 8),
    ("PyMethodDef", "ml_meth"): (builtin._Method.code.offset, 8),
    ("PyMethodDef", "ml_flags"): (builtin._Method.flags.offset, 4),
    ("PyMethodDef", "ml_doc"): (builtin._Method.doc.offset, 8),
}
CONSTANTS = {
    "sizeof(npy_intp)": 8,
    "sizeof(PyMethodDef)": ctypes.sizeof(builtin._Method),
    "(METH_FASTCALL | METH_KEYWORDS)": builtin.FASTCALL_WITH_KEYWORDS,
    "NPY_ARRAY_C_CONTIGUOUS": objects.ArrayFlag.C_CONTIGUOUS,
    "NPY_ARRAY_WRITEABLE": objects.ArrayFlag.WRITEABLE,
    "NPY_OPPBYTE": objects.SWAPPED,
    "NPY_MAXDIMS": layout.MAX_AXES,
}


def run_compiler(option, lines):
    if not shutil.which("cc") or not Path(INCLUDES[0], "Python.h").exists():
        pytest.skip("needs a C compiler and Python's headers")
    source = "\n".join([*(f"#include <{header}>" for header in HEADERS), *lines, ""])
    command = ["cc", option, "-Werror", *(f"-I{folder}" for folder in INCLUDES), "-xc", "-"]
    result = subprocess.run(command, input=source, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_structs_constants_and_prototypes_are_those_of_the_headers():
    claims = [f"{name} == {value}" for name, value in CONSTANTS.items()]
    for (struct, field), (offset, size) in FIELDS.items():
        claims += [f"offsetof({struct}, {field}) == {offset}"]
        claims += [f"sizeof((({struct} *)0)->{field}) == {size}"]
    for name, prototype in (PROTOTYPES | NUMPY_PROTOTYPES).items():
        claims += [f"__builtin_types_compatible_p(__typeof__({name}), {prototype})"]
    run_compiler("-fsyntax-only", [f'_Static_assert({claim}, "{claim}");' for claim in claims])


def test_numpys_functions_lie_where_its_header_says():
    *_, expanded = run_compiler("-E", ["MARK", *NUMPY_PROTOTYPES]).rpartition("MARK")
    positions = list(map(int, re.findall(r"PyArray_API\[(\d+)\]", expanded)))
    assert positions == [addresses.PYARRAY_RETURN, addresses.PYARRAY_NEW_FROM_DESCR]


def test_every_function_that_the_kernels_call_is_checked():
    source = "".join(path.read_text() for path in Path(k.__file__).parent.rglob("*.py"))
    assert set(re.findall(r'(?:"|pythonapi\.)(Py\w*_\w+)\b(?<![A-Z]{2})', source)) == set(
        PROTOTYPES
    )


def test_a_subclass_keeps_its_slot_where_the_binder_reads_it():
    owner = k.add.__self__
    slot = ctypes.py_object.from_address(id(owner) + binder.DESCRIPTION_SLOT)
    assert slot.value is owner.description


@pytest.mark.parametrize(
    ("pretence", "named"),
    [
        ("sys.version_info = 3, 16, 0", "Python 3.16"),
        ("sysconfig.get_config_vars()['Py_GIL_DISABLED'] = 1", "a free-threaded build"),
        ("sysconfig.get_config_vars()['Py_DEBUG'] = 1", "a debug build"),
    ],
)
def test_an_unchecked_interpreter_is_refused_at_every_entrance(pretence, named):
    program = f"""
import inspect, sys, sysconfig, numba.extending, numpy as np
{pretence}
from qrun import kernels as k
assert not inspect.isbuiltin(k.add)
x = np.ones(32, np.float32)
for call in (k.exp, k.exp, k.sum, k.MinMaxObserver().update, lambda x: k.quantize(x, "q4_0")):
    try:
        call(x)
    except k.Unsupported as reason:
        print(reason)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.count(f"build of CPython 3.15, not {named}") == 5
