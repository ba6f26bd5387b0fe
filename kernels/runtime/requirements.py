"""Whether this Python is one whose private structs and calls the kernels were checked against.

tests/kernels/test_interpreter.py does that check, with the headers of the Python that runs it.
"""

import sys
import sysconfig

CHECKED_VERSION = 3, 15


def why_unchecked() -> str | None:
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
