"""What a peer's file provides. The smallest one is:

    lazy import bottleneck

    def bind(op: str, inputs: Sequence[Any], out: Array, params: Params) -> Call:
        return Call(bottleneck.nansum, inputs, {"axis": params.get("axis")}, result=np.asarray)

    PEER = Peer(name="bottleneck", module="bottleneck", ops=["sum"], bind=bind)

Import the library with `lazy import`: every command loads the file, also where it is not installed.
If the library has no type hints, add it to mypy's overrides in pyproject.toml.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from qrun.runner.core.kernels import Call, Params, Repeater


@dataclass(frozen=True, kw_only=True)
class Peer:
    name: str  # as `impls` lists it
    module: str  # the library's top-level module; without it the peer is skipped
    ops: Collection[str]  # the built-in ops that it has
    # Makes the call to time, off the clock, from the op's name, its inputs (NumPy arrays or Python
    # numbers), the output array and the parameters, which include `axis` if the case has axes.
    # The call writes into the output array, unless it has a `result` function, which converts what
    # it returns into an array. For operands that the library cannot take, raise `Unsupported`.
    bind: Callable[[str, Sequence[Any], Any, Params], Call]
    # For `calls: native`: makes the same call many times from a compiled loop.
    repeater: Callable[[Call], Repeater] | None = None
    # Given one of `ops` and its parameters: why the library cannot do that, or "" if it can.
    # The planner asks, so this must not use the library.
    refusal: Callable[[str, Params], str] = lambda op, params: ""
    distribution: str = ""  # the package whose version is reported, if its name is not `module`
    is_default: bool = True  # whether it is timed where a suite lists no `impls`
    compiles: bool = False  # with a compiler that `backends/` watches, whose time is reported
    sizes_pool_once: bool = False  # so each thread count needs workers of its own
    rank: float = math.inf  # peers are listed by rank, and then by file name
