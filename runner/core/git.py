"""Running git. Nothing that qrun asks of it writes to the user's working tree or index."""

import os
import subprocess
from pathlib import Path
from typing import IO

from qrun.runner.core.errors import QrunError

SET_BY_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")


def run_git(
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


def git(folder: Path, *arguments: str, **variables: str) -> str:
    output = run_git(folder, *arguments, output=subprocess.PIPE, **variables)
    return os.fsdecode(output).removesuffix("\n")


def repository_root(folder: Path) -> Path:
    return Path(git(folder, "rev-parse", "--show-toplevel")).resolve()
