"""The rules of the kernels' layout that import-linter cannot hold."""

import ast
import re
from pathlib import Path

import pytest

from qrun import kernels as k

ROOT = Path(k.__file__).parent
SOURCES = {path.relative_to(ROOT).with_suffix(""): path.read_text() for path in ROOT.rglob("*.py")}


def files_with(pattern):
    found = {path for path, text in SOURCES.items() if re.search(pattern, text, re.MULTILINE)}
    assert found, "the pattern is out of date"
    return found


def test_only_the_vector_layer_names_a_cpus_instructions():
    found = files_with(r"llvm\.(x86|aarch64|arm)\b|\.asm\(|InlineAsm")
    assert {path.parts[0] for path in found} == {"vector"}


def test_llvm_is_written_by_hand_only_in_the_vector_layer_and_two_other_modules():
    found = {path.as_posix() for path in files_with(r"^(lazy )?(import|from) llvmlite")}
    elsewhere = {name for name in found if not name.startswith("vector/")}
    assert elsewhere == {"runtime/compiler", "runtime/native/primitives"}


def test_numba_code_lies_only_in_drivers_and_in_native():
    for path in files_with(r"^(lazy )?(import|from) numba|@jitted|@running\.driver"):
        assert {"driver", "native"} & set(path.parts) or path == Path("runtime/compiler")


def test_traced_loops_and_memory_accesses_lie_only_in_kernels():
    """An op's formula is traced too, and a standalone kernel is handed its arguments."""
    for path in files_with(r"vector\.(control|strided|memory) import (?!LINE$|has_masks$)"):
        is_expected = path.parts[0] in ("vector", "ops") or path == Path("runtime/standalone")
        assert "kernel" in path.parts or is_expected or path == Path("runtime/compiler")


@pytest.mark.parametrize("shape", [path.parent.name for path in ROOT.glob("loops/*/__init__.py")])
def test_every_loop_shape_has_the_same_parts(shape):
    parts = {path.parts[2] for path in SOURCES if path.parts[:2] == ("loops", shape)}
    assert parts == {"__init__", "plan", "layout", "driver", "kernel"}


def test_no_two_classes_share_a_name():
    names = [
        node.name
        for text in SOURCES.values()
        for node in ast.parse(text).body
        if isinstance(node, ast.ClassDef)
    ]
    assert sorted(names) == sorted(set(names))
