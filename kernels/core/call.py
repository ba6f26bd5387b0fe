"""A call with its arguments bound: the very thing that is both checked and timed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

# A call whose arguments are bound. It does its work so many times, and returns the result.
type Repeater = Callable[[int], Any]


@dataclass(frozen=True)
class Call:
    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    keeps: Any = None  # whatever the arguments point into
    # Off the clock: undoing a call's change of state, and turning what it returns into its result.
    reset: Callable[[], Any] | None = None
    result: Callable[[Any], Any] | None = None

    def __call__(self) -> Any:
        return self.function(*self.args, **self.kwargs)
