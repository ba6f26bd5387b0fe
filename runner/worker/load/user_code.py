"""Importing the user's functions."""

import hashlib
import importlib
import importlib.util
import inspect
import os
import sys
from annotationlib import Format
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from numbers import Number
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from qrun.runner.core.errors import unknown
from qrun.runner.plan.context import FunctionInfo
from qrun.runner.suite.functions import Function
from qrun.runner.worker.load.code_fingerprint import Code, code_of, import_root
from qrun.runner.worker.load.compilation import is_njit
from qrun.runner.worker.load.installed import is_installed
from qrun.runner.worker.load.libraries import arrays_taken_by, with_signature
from qrun.runner.worker.load.revisions import RevisionSwitch
from qrun.runner.worker.process.exceptions import describe_exception


class Misnamed(Exception):
    """The suite names a file or function that is not there."""


class UserCode:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files: dict[Path, ModuleType] = {}
        self._codes: dict[Function, Code] = {}
        self._root: Path | None = None
        self.revisions = RevisionSwitch()

    def load(self, function: Function) -> Callable[..., Any]:
        target: Any = self._module(function)
        np.seterr(all="ignore")  # one file's setting must not fail another's cases
        for name in function.name.split("."):
            if not hasattr(target, name):
                known = [n for n, value in vars(target).items() if callable(value)]
                raise Misnamed(f"{function.module}: {unknown('function', name, known)}")
            target = getattr(target, name)
        if not callable(target):
            raise Misnamed(f"{function} is not a function")
        return target  # type: ignore[no-any-return]

    def _module(self, function: Function) -> ModuleType:
        self.revisions.use(function.revision)
        if function.is_file:
            path = function.path(self.folder)
            if path not in self._files:
                self._files[path] = self._import_file(path, function.module)
            return self._files[path]
        folders = (str(self.revisions.moved(folder)) for folder in (self.folder, Path.cwd()))
        sys.path += [folder for folder in folders if folder not in sys.path]
        try:
            return importlib.import_module(function.module)
        except ModuleNotFoundError as error:
            if f"{function.module}.".startswith(f"{error.name}."):
                raise Misnamed(
                    f"no module named {error.name!r} is installed or beside the suite"
                ) from None
            raise

    def _import_file(self, path: Path, written: str) -> ModuleType:
        if not path.is_file():
            nearby = [str(Path(written).with_name(p.name)) for p in path.parent.glob("*.py")]
            raise Misnamed(f"{unknown('file', written, nearby)} (paths are relative to the suite)")
        package = import_root(path)
        self._look_first_in(path.parent, package)
        name = ".".join(path.with_suffix("").relative_to(package).parts)
        if name in sys.modules or name.partition(".")[0] in sys.stdlib_module_names:
            if getattr(sys.modules.get(name), "__file__", None) == str(path):
                return sys.modules[name]
            name += "_" + hashlib.sha256(bytes(path)).hexdigest()[:8]
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            # From the source: bytecode can be stale after a quick edit.
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
        return module

    def _look_first_in(self, folder: Path, package: Path) -> None:
        """As when a script is run. Two folders may each hold their own `helpers.py`."""
        if self._root not in (None, folder):
            assert self._root is not None
            for name, module in list(sys.modules.items()):
                file = Path(inspect.getattr_static(module, "__file__", None) or "/")
                top = name.partition(".")[0]
                rivals = (folder / f"{top}.py", folder / top / "__init__.py")
                is_other = not file.is_relative_to(folder / top) and file != rivals[0]
                if any(map(Path.exists, rivals)) and is_other and not is_installed(file):
                    del sys.modules[name]
        self._root = folder
        sys.path[:] = dict.fromkeys([str(folder), *sys.path, str(package)])

    def facts(self, function: Function) -> FunctionInfo:
        try:
            target = self.load(function)
        except Misnamed as error:
            return FunctionInfo(failure=str(error), is_misnamed=True, is_absent=True)
        except BaseException as error:
            reason, detail = describe_exception(error)
            failure = f"cannot import {function}: {reason}"
            return FunctionInfo(
                failure=failure, detail=detail, is_misnamed=isinstance(error, SyntaxError)
            )
        if _turn_jit_back_on():
            failure = f"importing {function} sets NUMBA_DISABLE_JIT, so nothing would be compiled"
            return FunctionInfo(failure=failure, is_misnamed=True)
        code = self.code_of(function)
        is_in_a_library = not (function.is_file or code.files)
        return replace(
            signature_facts(target, function.module),
            fingerprint=code.fingerprint,
            files=code.files,
            is_installed=is_in_a_library
            or _is_imported_from_a_library(target, self._module(function)),
        )

    def code_of(self, function: Function) -> Code:
        if function not in self._codes:
            self._codes[function] = code_of(self._module(function), function.name)
        return self._codes[function]


def _is_imported_from_a_library(target: Callable[..., Any], module: ModuleType) -> bool:
    """As by `from scipy.special import logsumexp` in the user's file."""
    home = sys.modules.get(getattr(target, "__module__", ""), module)
    if home is module or getattr(home, str(getattr(target, "__name__", "")), None) is not target:
        return False
    file = getattr(home, "__file__", None)
    return not file or is_installed(Path(file))


def _turn_jit_back_on() -> bool:
    """Whether an import had turned it off. Workers start with it on."""
    config: Any = sys.modules.get("numba.core.config")
    was_off = os.environ.get("NUMBA_DISABLE_JIT", "0") != "0" or (config and config.DISABLE_JIT)
    os.environ["NUMBA_DISABLE_JIT"] = "0"
    if config:
        config.DISABLE_JIT = 0
    return bool(was_off)


def signature_facts(target: Callable[..., Any], module: str = "") -> FunctionInfo:
    """`module` is the one in which the suite names it."""
    return replace(_parameters_of(with_signature(target)), arrays=arrays_taken_by(target, module))


def _parameters_of(target: Callable[..., Any]) -> FunctionInfo:
    if isinstance(inputs := getattr(getattr(target, "ufunc", target), "nin", None), int):
        return FunctionInfo(ufunc_inputs=inputs)
    with suppress(ValueError, TypeError):
        parameters = inspect.signature(
            target, annotation_format=Format.FORWARDREF
        ).parameters.values()
        kind = inspect.Parameter
        variadic = (kind.VAR_POSITIONAL, kind.VAR_KEYWORD)
        return FunctionInfo(
            positional=tuple(p.name for p in parameters if p.kind <= kind.POSITIONAL_OR_KEYWORD),
            required=tuple(
                p.name for p in parameters if p.default is p.empty and p.kind not in variadic
            ),
            named=frozenset(
                p.name
                for p in parameters
                if p.kind in (kind.POSITIONAL_OR_KEYWORD, kind.KEYWORD_ONLY)
            ),
            preset=frozenset(
                p.name
                for p in parameters
                if p.default is not p.empty and not isinstance(p.default, Number | str | None)
            ),
            takes_any_name=any(p.kind == kind.VAR_KEYWORD for p in parameters),
            takes_any_number=any(p.kind == kind.VAR_POSITIONAL for p in parameters),
            is_njit=is_njit(target),
        )
    return FunctionInfo(takes_any_name=True)  # a built-in that does not say
