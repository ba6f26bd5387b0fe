"""Which qrun this is, by its code, since the version number does not change with every edit."""

import hashlib
from functools import cache
from pathlib import Path

from qrun.runner.core.kernels import source_hash

RUNNER_FOLDER = Path(__file__).parents[1]


@cache
def code_hash() -> str:
    """Changes with any edit to the kernels, or to how cases are planned, checked and timed."""
    sources = sorted(RUNNER_FOLDER.rglob("*.py"), key=Path.as_posix)
    runner = b"".join(path.read_bytes() for path in sources)
    return hashlib.sha256(source_hash().encode() + runner).hexdigest()
