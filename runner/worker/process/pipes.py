"""Pickles over a worker's standard streams, which every system can hand to a child."""

import os
import pickle
from typing import IO, Any

GREETING = b"qrun's worker has started\n"


def take_stream(descriptor: int, mode: str) -> IO[bytes]:
    """For qrun alone: the user's code and its children get the null device in its place."""
    private = os.fdopen(os.dup(descriptor), mode)
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, descriptor)
    os.close(null)
    return private


def greet(pipe: IO[bytes]) -> None:
    pipe.write(GREETING)
    pipe.flush()


def await_greeting(pipe: IO[bytes]) -> bool:
    """Skips what a `sitecustomize` printed. False if the worker died first."""
    return any(line.endswith(GREETING) for line in pipe)


def send(pipe: IO[bytes], message: Any) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()
