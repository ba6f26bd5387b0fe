"""What qrun must know of a library that the user's code may compute with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


class Labelled(np.ndarray):
    """Values whose rows or columns have names, which are then part of the result."""

    labels: tuple[Any, ...]  # an array for each axis

    def __array_finalize__(self, original: Any) -> None:
        self.labels = getattr(original, "labels", ())


@dataclass(frozen=True)
class Backend:
    """Its functions are called only once the user's code, or a peer, has imported the library."""

    module: str
    owns: Callable[[type], bool] = lambda kind: False  # whether results of this type are its own
    # On the clock: given a result whose work may be undone, gives one whose work is done.
    wait: Callable[[Any], Any] | None = None
    to_numpy: Callable[[Any], Any] = np.asarray  # off the clock
    # Gives the count as read back. A pool that is sized at start-up is in `execute/environment.py`.
    set_threads: Callable[[int], int] | None = None
