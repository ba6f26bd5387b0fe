"""Writing files so that a full disk or a kill leaves the old ones whole, and noticing damage."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path


def write_together(contents: Mapping[Path, bytes]) -> None:
    """No file is replaced until every one has been written in full."""
    drafts = {
        path: path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft") for path in contents
    }
    try:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with drafts[path].open("wb") as draft:
                draft.write(content)
                draft.flush()
                os.fsync(draft.fileno())
            if path.exists():
                shutil.copymode(path, drafts[path])
        for path, written in drafts.items():
            written.replace(path)
    except OSError as error:
        if error.filename and ".draft" in str(error.filename):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        for leftover in drafts.values():
            with suppress(OSError):  # it was renamed, or never made
                leftover.unlink()


def write_verified(path: Path, data: bytes) -> None:
    """Write a cache file whose first line is a checksum of the rest."""
    write_together({path: _checksum(data) + b"\n" + data})


def read_verified(path: Path) -> bytes | None:
    """What `write_verified` wrote, or None if the file is missing, unreadable or damaged."""
    try:
        checksum, _, data = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return data if checksum == _checksum(data) else None


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
