"""References to the user's functions."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from qrun.runner.core.errors import Location, Problem, quote
from qrun.runner.core.kernels import OPS
from qrun.runner.core.shown_paths import shown_path
from qrun.runner.peers import PEERS
from qrun.runner.suite.nodes import MappingNode, Node, scalar
from qrun.runner.suite.scalars import choice

NUMBA = "numba"  # the implementation that runs qrun's own kernel
REFERENCE = "reference"  # the one that runs the op's definition: for a user's op, the op itself
LIBRARIES = (NUMBA, *PEERS, REFERENCE)
DOTTED_NAME = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*")
FORMS = "file.py:function or package.module:function"

_read_op_name = choice("op", OPS)


@dataclass(frozen=True)
class Revision:
    """A copy of a repository as it was at a commit."""

    commit: str
    name: str = field(compare=False)
    root: Path = field(compare=False, repr=False)  # of the working tree
    copy: Path = field(compare=False, repr=False)
    old_names: dict[Path, Path] = field(compare=False, repr=False)  # of files renamed since

    def holds(self, path: Path) -> bool:
        """Whether the path lies in the working tree."""
        return path.is_relative_to(self.root) and not path.is_relative_to(self.copy)

    def moved(self, path: Path) -> Path:
        """Where the copy has this file of the working tree. Any other path is left as it is."""
        if not self.holds(path):
            return path
        inside = path.relative_to(self.root)
        return self.copy / self.old_names.get(inside, inside)


@dataclass(frozen=True)
class Function:
    """The name of one of the user's functions. Only workers import it."""

    module: str  # a path relative to the suite, if it ends in .py
    name: str
    location: Location = field(compare=False, repr=False)
    revision: Revision | None = None  # None for the working tree

    def __str__(self) -> str:
        return f"{shown_path(self.module)}:{self.name}"

    def path(self, folder: Path) -> Path:
        path = in_folder(folder, self.module).resolve()
        return self.revision.moved(path) if self.revision else path

    @property
    def is_file(self) -> bool:
        return self.module.endswith(".py")


def in_folder(folder: Path, path: str) -> Path:
    return folder / os.path.expanduser(path)  # noqa: PTH111 (pathlib's raises for an unknown user)


def tidy_path(text: str) -> str:
    return str(PurePosixPath(text.strip().replace("\\", "/")))


def names_a_function(node: Node) -> bool:
    """Whether it is meant as one, even with a space after the colon, which makes a mapping."""
    if isinstance(node, MappingNode):
        return len(node) == 1 and next(iter(node)).endswith(".py")
    return isinstance(node, str) and (":" in node or "." in node)


def read_function(node: Node) -> Function:
    if isinstance(node, MappingNode) and names_a_function(node):
        ((file, function),) = node.items()
        raise Problem(node.location, f"remove the space after the colon: {file}:{function}")
    text = scalar(node, FORMS)
    module, _, name = (part.strip() for part in text.removesuffix("()").rpartition(":"))
    module = module.removesuffix(":")
    if not DOTTED_NAME.fullmatch(name) or not (
        module.endswith(".py") or DOTTED_NAME.fullmatch(module)
    ):
        dotted = not module and not name.endswith(".py") and DOTTED_NAME.fullmatch(name)
        name = re.sub(r"^np\.", "numpy.", name)
        hint = f"; did you mean {':'.join(name.rsplit('.', 1))}?" if dotted and "." in name else ""
        raise Problem(text.location, f"expected {FORMS}, found {quote(text)}{hint}")
    return Function(tidy_path(module), name, text.location)


def read_op(node: Node) -> str | Function:
    return read_function(node) if names_a_function(node) else _read_op_name(node)
