"""JAX, whose calls return as soon as their work is queued."""

from operator import methodcaller

lazy import jax

from qrun.runner.backends.backend import Backend

BACKEND = Backend(
    "jax", owns=lambda kind: issubclass(kind, jax.Array), wait=methodcaller("block_until_ready")
)
