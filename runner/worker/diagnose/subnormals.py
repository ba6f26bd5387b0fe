"""Whether a call meets subnormal numbers, and what they cost it on this CPU.

x86-64 notes each one in a flag of its MXCSR register, and can be told to take them as zero.
"""

import ctypes
import platform
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from statistics import median
from typing import Any

import numpy as np

CAN_BE_SEEN = sys.platform == "linux" and platform.machine() == "x86_64"
FENV_WORDS, MXCSR = 8, 7  # fenv_t's length, and the register's place in it
# NumPy clears the standard flags around each of its loops, but not the first of these.
SUBNORMAL_OPERAND, UNDERFLOW = 0x02, 0x10
TAKE_AS_ZERO = 0x8040  # in operands, and in results
PAIRS, ENOUGH_S = 5, 0.2


@contextmanager
def _register(clear: int = 0, set_: int = 0) -> Iterator[Callable[[], int]]:
    """Changes this thread's MXCSR for a while, and gives the means to read it."""
    libm, fenv = ctypes.CDLL("libm.so.6"), ctypes.c_uint32 * FENV_WORDS

    def read() -> Any:
        libm.fegetenv(environment := fenv())
        return environment

    usual, changed = read(), read()
    changed[MXCSR] = changed[MXCSR] & ~clear | set_
    libm.fesetenv(changed)
    try:
        yield lambda: int(read()[MXCSR])
    finally:
        libm.fesetenv(usual)


@contextmanager
def watching() -> Iterator[Callable[[], bool]]:
    """Gives the means to ask, inside the block, whether one has been met."""
    if not CAN_BE_SEEN:
        yield lambda: False
        return
    with _register(clear=SUBNORMAL_OPERAND | UNDERFLOW) as read:
        yield lambda: bool(read() & (SUBNORMAL_OPERAND | UNDERFLOW))


def are_among(values: Sequence[Any]) -> bool:
    floats = (x for x in values if type(x) is np.ndarray and x.dtype.name in ("float32", "float64"))
    return any(((x != 0) & (abs(x) < np.finfo(x.dtype).tiny)).any() for x in floats)


def slowdown(time: Callable[[], float]) -> float:
    """A call's time over its time when they are taken as zero, from alternating calls."""
    ratios: list[float] = []
    spent = 0.0
    while len(ratios) < PAIRS and (spent < ENOUGH_S or len(ratios) < 2):
        usual = time()
        with _register(set_=TAKE_AS_ZERO):
            ratios.append(usual / time())
        spent += usual
    return round(median(ratios), 2)
