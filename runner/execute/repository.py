"""What git knows of the user's code. Nothing here writes to their working tree or index."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from qrun.runner.core.errors import QrunError, quote
from qrun.runner.suite.functions import Revision
lazy from qrun.runner.execute.scratch import Scratch

SUBMODULE_MODE = "160000"
SET_BY_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
# Git LFS then leaves a small pointer in place of each large file, and downloads nothing.
WITHOUT_LFS = (
    "-c",
    "filter.lfs.process=",
    "-c",
    "filter.lfs.smudge=",
    "-c",
    "filter.lfs.required=0",
)
LFS_POINTER, LARGEST_POINTER = b"version https://git-lfs.github.com/spec/", 1024


def _run_git(
    folder: Path, *arguments: str, output: int | IO[bytes] = subprocess.PIPE, **variables: str
) -> bytes:
    command = ["git", "--no-optional-locks", "-c", "core.splitIndex=false", *arguments]
    inherited = {name: value for name, value in os.environ.items() if name not in SET_BY_HOOKS}
    try:
        done = subprocess.run(
            command, cwd=folder, env=inherited | variables, stdout=output, stderr=subprocess.PIPE
        )
    except FileNotFoundError:
        raise QrunError("git is not installed") from None
    if done.returncode:
        raise QrunError(os.fsdecode(done.stderr).strip().removeprefix("fatal: "))
    return done.stdout


def _git(folder: Path, *arguments: str, **variables: str) -> str:
    output = _run_git(folder, *arguments, output=subprocess.PIPE, **variables)
    return os.fsdecode(output).removesuffix("\n")


def _root(folder: Path) -> Path:
    return Path(_git(folder, "rev-parse", "--show-toplevel")).resolve()


def root_of(folder: Path) -> Path | None:
    with suppress(QrunError):
        return _root(folder)
    return None


def commit_of(folder: Path, reports: Path | None) -> str:
    """Empty outside a repository. Changed reports do not make it dirty."""
    try:
        root, commit = _root(folder), _git(folder, "rev-parse", "--verify", "HEAD")
        status = _git(root, "status", "--porcelain", "-z", "--untracked-files=no", "--no-renames")
    except QrunError:
        return ""
    changed = [root / line[3:] for line in status.split("\0") if line]
    written = [
        p
        for p in changed
        if reports and p.parent == reports.resolve() and p.suffix not in (".py", ".yaml")
    ]
    return commit + "-dirty" * (len(changed) > len(written))


def _check_out(repository: Path, commit: str, copy: Path, index: Path) -> None:
    own_index = {"GIT_INDEX_FILE": str(index)}
    _git(repository, "read-tree", commit, **own_index)
    prefix = f"--prefix={copy.as_posix()}/"
    _git(repository, *WITHOUT_LFS, "checkout-index", "--all", prefix, **own_index)
    listed = _git(repository, "ls-files", "--stage", "-z", **own_index)
    index.unlink()
    for line in listed.split("\0"):
        facts, _, path = line.partition("\t")
        if facts.startswith(SUBMODULE_MODE) and (repository / path / ".git").exists():
            _check_out(repository / path, facts.split()[1], copy / path, index)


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
        blob = _git(folder, "hash-object", "--no-filters", str(pointer))
        path = original.relative_to(root := _root(folder)).as_posix()
        with draft.open("wb") as file:
            _run_git(root, "cat-file", "--filters", f"--path={path}", blob, output=file)
    except QrunError as error:
        raise OSError(f"cannot fetch {original} as it was at {revision.name}: {error}") from None
    draft.replace(pointer)


def fetch_large_files_named_in(revision: Revision, text: bytes) -> None:
    """Others are fetched when Python opens them, but a library's own C code opens them unseen."""
    for path in list(revision.copy.rglob("*")):
        if os.fsencode(path.name) in text and is_lfs_pointer(revision, path):
            fetch_large_file(revision, path)


def _renames(root: Path, commit: str) -> dict[Path, Path]:
    listed = _git(root, "diff-index", "-M", "--diff-filter=R", "--name-status", "-z", commit, "--")
    words = listed.split("\0")
    return {Path(now): Path(then) for then, now in zip(words[1::3], words[2::3], strict=True)}


@contextmanager
def checked_out(folder: Path, name: str) -> Iterator[Revision]:
    try:
        root = _root(folder)
    except QrunError as error:
        raise QrunError(f"--against needs a suite in a git repository: {error}") from None
    try:
        found = _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", name)
        commit = _git(root, "rev-parse", "--verify", "--quiet", f"{found.lstrip('^')}^{{commit}}")
    except QrunError:
        hint = "a shallow clone must fetch it first"
        raise QrunError(f"--against: unknown revision {quote(name)}; {hint}") from None
    with Scratch() as scratch:
        copy = scratch.path / "tree"
        _check_out(root, commit, copy, scratch.path / "index")
        yield Revision(commit, name, root, copy, _renames(root, commit))
