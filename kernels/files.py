"""Replacing files so that a full disk or a kill leaves the old ones whole."""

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
