"""What an adapter provides. Its library is imported only when a call is bound."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from qrun.kernels.dtypes import Array
from qrun.kernels.op import Params, Repeater
from qrun.runner.call import Call


class Unsupported(Exception):
    """The implementation cannot take this case, which is no fault of its own."""


@dataclass(frozen=True)
class Peer:
    name: str
    module: str  # what must be installed
    ops: Collection[str]
    # Given the op's name, its inputs, the output array and the parameters.
    bind: Callable[[str, Sequence[Any], Array, Params], Call]
    repeater: Callable[[Call], Repeater] | None = None  # for `calls: native`
