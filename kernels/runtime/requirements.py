"""Whether machine code can be made and run here. Where it cannot, `Unsupported` says why."""

import importlib
import sys
import sysconfig
from functools import cache

from qrun.kernels.core.errors import Unsupported
from qrun.kernels.runtime.loading import LOADING

CHECKED_VERSION = 3, 15


def why_unchecked() -> str | None:
    """None if the kernels were checked against this Python's private structs and calls.

    tests/kernels/test_interpreter.py does that check, with the headers of the Python that runs it.
    """
    if sys.implementation.name != "cpython":
        found = sys.implementation.name
    elif sys.version_info[:2] != CHECKED_VERSION:
        found = "Python {}.{}".format(*sys.version_info)
    elif sysconfig.get_config_var("Py_GIL_DISABLED"):
        found = "a free-threaded build"
    elif sysconfig.get_config_var("Py_DEBUG") or sysconfig.get_config_var("Py_TRACE_REFS"):
        found = "a debug build"
    elif sys.maxsize < 2**63 - 1:
        found = "a 32-bit build"
    else:
        return None
    wanted = "the ordinary 64-bit build of CPython {}.{}".format(*CHECKED_VERSION)
    return f"qrun's kernels read Python's private structs, so they need {wanted}, not {found}"


@cache
def why_no_numba() -> str | None:
    """Imports numba. The reason goes into reports, so it leaves out the error's own text."""
    try:
        with LOADING:
            importlib.import_module("numba")
    except Exception as error:
        return f"qrun's kernels need numba, which cannot be imported ({type(error).__name__})"
    return None


def require_numba() -> None:
    if reason := why_no_numba():
        raise Unsupported(reason)


def why_no_kernels() -> str | None:
    return why_unchecked() or why_no_numba()


def require_kernels() -> None:
    if reason := why_no_kernels():
        raise Unsupported(reason)
