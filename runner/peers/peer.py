"""What an adapter provides. Its library is imported only when a call is bound."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from qrun.runner.core.kernels import Call, Params, Repeater


@dataclass(frozen=True)
class Peer:
    name: str
    module: str  # what must be installed
    ops: Collection[str]
    # Given the op's name, its inputs, the output array and the parameters.
    bind: Callable[[str, Sequence[Any], Any, Params], Call]
    repeater: Callable[[Call], Repeater] | None = None  # for `calls: native`
    # Why it lacks an op of its own with these parameters, if it does.
    refusal: Callable[[str, Params], str] = lambda op, params: ""
    distribution: str = ""  # whose version is reported, where it is not named as the module is
    is_default: bool = True  # timed where a suite lists no `impls`
    rank: float = math.inf  # its place in reports; by name among equals
