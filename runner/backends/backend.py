"""What qrun must know of a library that the user's code may compute with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

ON_A_GPU = "its result is on a GPU, whose work qrun does not wait for"


class Labelled(np.ndarray):
    """Values whose rows or columns have names, which are then part of the result."""

    labels: tuple[Any, ...]  # an array for each axis
    columns: list[Any]  # of a table, each in its own dtype

    def __array_finalize__(self, original: Any) -> None:
        self.labels = getattr(original, "labels", ())
        self.columns = getattr(original, "columns", [])


class ThreadPool(NamedTuple):
    size: Callable[[], int]
    resize: Callable[[int], object]


@dataclass(frozen=True)
class Backend:
    """Its functions are called only once the user's code, or a peer, has imported the library."""

    module: str
    owns: Callable[[type], bool] = lambda kind: False  # whether results of this type are its own
    # On the clock: given a result whose work may be undone, gives one whose work is done.
    wait: Callable[[Any], Any] | None = None
    to_numpy: Callable[[Any], Any] = np.asarray  # off the clock
    pool: ThreadPool | None = None  # one that is sized at start-up is in `execute/environment.py`
