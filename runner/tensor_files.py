"""Tensors in npy, npz, safetensors and GGUF files: listed from headers, and read one at a time."""

import importlib
import zipfile
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qrun.kernels.dtypes import Array, Shape, storage


class Format(NamedTuple):
    shapes: Callable[[Path], dict[str, Shape]]
    read: Callable[[Path, str], Array]


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise ImportError(
            f"it needs the package {name}, which qrun's weights extra installs"
        ) from None


def _read_npy(path: Path, name: str = "") -> Array:
    return np.lib.format.open_memmap(path, mode="r")


def _npz_shapes(path: Path) -> dict[str, Shape]:
    shapes = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as file:
                major, _ = np.lib.format.read_magic(file)
                read_header = (
                    np.lib.format.read_array_header_1_0
                    if major == 1
                    else np.lib.format.read_array_header_2_0
                )
                shapes[member.removesuffix(".npy")] = read_header(file)[0]
    return shapes


def _read_npz(path: Path, name: str) -> Array:
    with np.load(path) as archive:
        return np.asarray(archive[name])


def _safetensors_shapes(path: Path) -> dict[str, Shape]:
    with _library("safetensors").safe_open(path, "np") as file:
        return {name: tuple(file.get_slice(name).get_shape()) for name in file.offset_keys()}


def _read_safetensors(path: Path, name: str) -> Array:
    with _library("safetensors").safe_open(path, "np") as file:
        if file.get_slice(name).get_dtype() == "BF16":
            storage("bfloat16")  # teaches NumPy the type's name
        return np.asarray(file.get_tensor(name))


class _GgufTensor(NamedTuple):
    shape: Shape
    kind: Any
    dtype: Any
    offset: int
    stored_shape: Shape


@lru_cache(maxsize=4)
def _gguf_index(path: Path, modified: int) -> dict[str, _GgufTensor]:
    """Parsing a vocabulary takes seconds. Keeping the reader would keep every page once read."""
    return {
        t.name: _GgufTensor(
            tuple(map(int, t.shape[::-1])), t.tensor_type, t.data.dtype, t.data_offset, t.data.shape
        )
        for t in _library("gguf").GGUFReader(path).tensors
    }


def _gguf_shapes(path: Path) -> dict[str, Shape]:
    return {
        name: tensor.shape for name, tensor in _gguf_index(path, path.stat().st_mtime_ns).items()
    }


def _read_gguf(path: Path, name: str) -> Array:
    tensor = _gguf_index(path, path.stat().st_mtime_ns)[name]
    stored = np.memmap(path, tensor.dtype, "r", tensor.offset, tensor.stored_shape)
    is_packed = tensor.dtype == np.uint8
    return np.asarray(_library("gguf").dequantize(stored, tensor.kind) if is_packed else stored)


FORMATS = {
    ".npy": Format(lambda path: {"": _read_npy(path).shape}, _read_npy),
    ".npz": Format(_npz_shapes, _read_npz),
    ".safetensors": Format(_safetensors_shapes, _read_safetensors),
    ".gguf": Format(_gguf_shapes, _read_gguf),
}


def tensor_shapes(path: Path) -> dict[str, Shape] | str:
    """Each tensor's shape, or why the file cannot be read."""
    if not path.is_file():
        return "there is no such file; paths are relative to the suite"
    try:
        return FORMATS[path.suffix.lower()].shapes(path) or "it holds no tensors"
    except Exception as error:  # each library has its own for a damaged file
        return str(error)


def read_tensor(path: Path, name: str) -> Array:
    return FORMATS[path.suffix.lower()].read(path, name)


def packing_of(path: Path, name: str) -> str:
    """The block format that a tensor is stored in, if any."""
    if path.suffix.lower() != ".gguf":
        return ""
    tensor = _gguf_index(path, path.stat().st_mtime_ns)[name]
    return str(tensor.kind.name) if tensor.dtype == np.uint8 and tensor.kind.name != "BF16" else ""
