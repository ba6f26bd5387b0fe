"""Git LFS files of an earlier revision, which are fetched only if its code needs them."""

import os
from contextlib import suppress
from pathlib import Path

from qrun.runner.core.errors import QrunError
from qrun.runner.core.git import git, repository_root, run_git
from qrun.runner.suite.functions import Revision

LFS_POINTER, LARGEST_POINTER = b"version https://git-lfs.github.com/spec/", 1024


def is_lfs_pointer(revision: Revision, path: Path) -> bool:
    with suppress(OSError, ValueError):
        if path.resolve().is_relative_to(revision.copy) and path.stat().st_size < LARGEST_POINTER:
            return path.read_bytes().startswith(LFS_POINTER)
    return False


def fetch_large_file(revision: Revision, pointer: Path) -> None:
    """Replaces a pointer in the revision's copy by the file that it stands for."""
    pointer = pointer.resolve()
    original = revision.root / pointer.relative_to(revision.copy)
    folder = next(parent for parent in original.parents if parent.is_dir())  # maybe a submodule's
    draft = pointer.with_name(f"{pointer.name}.fetching")
    try:
        blob = git(folder, "hash-object", "--no-filters", str(pointer))
        path = original.relative_to(root := repository_root(folder)).as_posix()
        with draft.open("wb") as file:
            run_git(root, "cat-file", "--filters", f"--path={path}", blob, output=file)
    except QrunError as error:
        raise OSError(f"cannot fetch {original} as it was at {revision.name}: {error}") from None
    draft.replace(pointer)


def fetch_large_files_named_in(revision: Revision, text: bytes) -> None:
    """Others are fetched when Python opens them, but a library's own C code opens them unseen."""
    for path in list(revision.copy.rglob("*")):
        if os.fsencode(path.name) in text and is_lfs_pointer(revision, path):
            fetch_large_file(revision, path)
