"""A hash of the code that a function depends on, so that `--resume` can tell what has changed."""

import ast
import hashlib
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from qrun.runner.worker.load.installed import is_installed

LOADED_FILE = re.compile(r"[\w ./-]{1,200}\.(so|dylib|dll|npy|npz)")
DATA_FILE = re.compile(r"\w[\w /-]{0,200}\.(json|ya?ml|toml|csv|txt|bin)")
OTHER_FILE = re.compile(r"[\w ./-]{1,200}\.\w{1,12}")
# Decorators and calls that only wrap a function, and change nothing else in its module.
WRAPPERS = {
    *("njit", "jit", "vectorize", "guvectorize", "register_jitable"),
    *("partial", "cache", "lru_cache"),
}
LOOKUPS = {"globals", "eval", "exec", "vars"}


class Code(NamedTuple):
    """What a function depends on."""

    fingerprint: str
    package: str  # the top-level one of its module
    files: tuple[Path, ...]  # the user's own, its module's first
    unused: frozenset[str]  # its module's definitions that it cannot reach
    named_files: frozenset[Path]  # that its strings seem to name; they need not exist


def file_stamp(path: Path) -> str:
    return f"{path.stat().st_size} {path.stat().st_mtime_ns}" if path.is_file() else ""


def import_root(path: Path) -> Path:
    return next(folder for folder in path.parents if not (folder / "__init__.py").exists())


def code_of(module: ModuleType, name: str) -> Code:
    path = Path(getattr(module, "__file__", None) or "")
    found, unused = _Dependencies(path), set[str | None]()
    if path.suffix != ".py" or is_installed(path):
        found.parts.append(file_stamp(path))
    else:
        whole = ast.parse(path.read_bytes())
        needed = _needed_statements(whole, name.partition(".")[0])
        unused = set(map(_defined_name, whole.body)) - set(map(_defined_name, needed.body))
        packages = path.parents[: path.parents.index(import_root(path))]
        found.parts.append(ast.dump(needed))
        found.add([package / "__init__.py" for package in packages])
        found.follow(needed, path)
    files = (file.resolve() for file in (path, *sorted(found.files - {path})) if file.is_file())
    return Code(
        hashlib.sha256(repr(found.parts).encode()).hexdigest()[:16],
        module.__name__.partition(".")[0],
        tuple(file for file in files if not is_installed(file)),
        frozenset(filter(None, unused)),
        frozenset(found.named_files),
    )


def _calls(statement: ast.stmt) -> set[str]:
    """The last names of what running this definition calls, decorators included."""
    called = [*getattr(statement, "decorator_list", ())]
    for tree in [statement] if isinstance(statement, ast.Assign) else called[:]:
        called += [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return {ast.unparse(node).partition("(")[0].rpartition(".")[2] for node in called}


def _defined_name(statement: ast.stmt) -> str | None:
    """None for a statement that may do more than define a name."""
    match statement:
        case ast.FunctionDef(name) | ast.Assign([ast.Name(name)]) if _calls(statement) <= WRAPPERS:
            return name
    return None


def _needed_statements(tree: ast.Module, name: str) -> ast.Module:
    """The file without the definitions that nothing on the way to `name` mentions."""
    wanted: set[str | None] = {None, name}
    while True:
        kept = ast.Module([s for s in tree.body if _defined_name(s) in wanted], [])
        mentioned = {node.id for node in ast.walk(kept) if isinstance(node, ast.Name)}
        if mentioned & LOOKUPS:
            return tree
        if mentioned <= wanted:
            return kept
        wanted |= mentioned


class _Dependencies:
    """The user's other modules that a file imports, and the libraries and arrays that they name."""

    def __init__(self, path: Path) -> None:
        self.files = {path}
        self.named_files: set[Path] = set()
        self.parts: list[str] = []  # what the fingerprint is made of
        self._unread: list[Path] = []
        self._packages: set[Path] = set()

    def add(self, files: Iterable[Path]) -> None:
        for file in files:
            if file not in self.files and file.is_file():
                self.files.add(file)
                self._unread.append(file)

    def follow(self, tree: ast.AST, path: Path) -> None:
        """In a loop, since a large package's imports go deeper than Python's recursion may."""
        self._search(tree, path)
        while self._unread:
            file = self._unread.pop()
            content = file.read_bytes()
            self.parts.append(hashlib.sha256(content).hexdigest())
            if file.suffix == ".py":
                with suppress(SyntaxError):
                    self._search(ast.parse(content), file)

    def _search(self, tree: ast.AST, path: Path) -> None:
        for node in ast.walk(tree):
            match node:
                case ast.Constant(str(text)) if LOADED_FILE.fullmatch(text):
                    loaded = [path.parent / text, *_namesakes(path.parent, text)]
                    self.files.update(loaded)
                    self.parts += map(file_stamp, loaded)
                case ast.Constant(str(text)) if DATA_FILE.fullmatch(text):
                    # These have no stamp here, since the function may write them.
                    self.files.update([path.parent / text, *_namesakes(path.parent, text)])
                    self.named_files.update([path.parent / text, Path(text).absolute()])
                case ast.Constant(str(text)) if OTHER_FILE.fullmatch(text):
                    guesses = path.parent / text, Path(text).absolute()
                    self.named_files.update(filter(Path.is_file, guesses))
                case ast.Constant(str(text)) if text.isidentifier() and len(text) < 200:
                    self.add([path.with_name(f"{text}.py")])  # imported by name
                case ast.Import(aliases):
                    for alias in aliases:
                        self._add_import(alias.name)
                case ast.ImportFrom(level=0, module=str(module)):
                    self._add_import(module)
                case ast.ImportFrom(level=level):
                    for package in path.parents[level - 1 : level]:
                        self._add_package(package)

    def _add_import(self, name: str) -> None:
        top = name.partition(".")[0]
        spec = getattr(sys.modules.get(top), "__spec__", None) or PathFinder.find_spec(top)
        if spec is None or top == "qrun" or top in sys.stdlib_module_names:
            return
        origin = Path(spec.origin or "")
        if is_installed(origin):
            self.parts.append(file_stamp(origin))
            return
        self.add([origin])
        for folder in map(Path, spec.submodule_search_locations or ()):
            self._add_package(folder)

    def _add_package(self, folder: Path) -> None:
        if folder not in self._packages and not is_installed(folder):
            self._packages.add(folder)
            for pattern in ("*.py", "*.so", "*.pyd"):
                self.add(sorted(folder.rglob(pattern)))


def _namesakes(folder: Path, text: str) -> list[Path]:
    """Its folder may be named in other strings."""
    name = Path(text).name
    return sorted([*folder.glob(f"*/{name}"), *folder.glob(f"*/*/{name}")])
