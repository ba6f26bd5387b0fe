"""Telling installed packages from the user's own code."""

import sysconfig
from functools import cache
from pathlib import Path

PYTHONS_FOLDERS = [
    Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib", "purelib", "platlib")
]


@cache
def installed_in(folder: Path) -> frozenset[str]:
    """The files and folders that an installer put directly in this one, as `pip --target` does."""
    records = [record.read_text("utf-8") for record in folder.glob("*.dist-info/RECORD")]
    lines = (line for record in records for line in record.splitlines())
    return frozenset(line.partition(",")[0].partition("/")[0] for line in lines)


def is_installed(path: Path) -> bool:
    return (
        "site-packages" in path.parts
        or any(map(path.is_relative_to, PYTHONS_FOLDERS))
        or any(part.name in installed_in(part.parent) for part in (path, *path.parents))
    )
