"""Where compiled kernels and machine figures are kept between runs."""

import hashlib
import os
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("QRUN_CACHE_DIR") or user_cache_path("qrun"))


@cache
def source_hash() -> str:
    """Changes with any edit to the kernels."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
