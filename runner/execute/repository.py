"""The user's repository: its commit, and a copy of it at an earlier revision."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from qrun.runner.core.errors import QrunError, quote
from qrun.runner.core.git import git, repository_root
from qrun.runner.execute.scratch import Scratch
from qrun.runner.suite.functions import Revision

SUBMODULE_MODE = "160000"
# Git LFS then leaves a small pointer in place of each large file, and downloads nothing.
WITHOUT_LFS = (
    "-c",
    "filter.lfs.process=",
    "-c",
    "filter.lfs.smudge=",
    "-c",
    "filter.lfs.required=0",
)


def root_of(folder: Path) -> Path | None:
    with suppress(QrunError):
        return repository_root(folder)
    return None


def commit_of(folder: Path, reports: Path | None) -> str:
    """Empty outside a repository. Changed reports do not make it dirty."""
    try:
        root, commit = repository_root(folder), git(folder, "rev-parse", "--verify", "HEAD")
        status = git(root, "status", "--porcelain", "-z", "--untracked-files=no", "--no-renames")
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
    git(repository, "read-tree", commit, **own_index)
    prefix = f"--prefix={copy.as_posix()}/"
    git(repository, *WITHOUT_LFS, "checkout-index", "--all", prefix, **own_index)
    listed = git(repository, "ls-files", "--stage", "-z", **own_index)
    index.unlink()
    for line in listed.split("\0"):
        facts, _, path = line.partition("\t")
        if facts.startswith(SUBMODULE_MODE) and (repository / path / ".git").exists():
            _check_out(repository / path, facts.split()[1], copy / path, index)


def _renames(root: Path, commit: str) -> dict[Path, Path]:
    listed = git(root, "diff-index", "-M", "--diff-filter=R", "--name-status", "-z", commit, "--")
    words = listed.split("\0")
    return {Path(now): Path(then) for then, now in zip(words[1::3], words[2::3], strict=True)}


@contextmanager
def checked_out(folder: Path, name: str) -> Iterator[Revision]:
    try:
        root = repository_root(folder)
    except QrunError as error:
        raise QrunError(f"--against needs a suite in a git repository: {error}") from None
    try:
        found = git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", name)
        commit = git(root, "rev-parse", "--verify", "--quiet", f"{found.lstrip('^')}^{{commit}}")
    except QrunError:
        hint = "a shallow clone must fetch it first"
        raise QrunError(f"--against: unknown revision {quote(name)}; {hint}") from None
    with Scratch() as scratch:
        copy = scratch.path / "tree"
        _check_out(root, commit, copy, scratch.path / "index")
        yield Revision(commit, name, root, copy, _renames(root, commit))
