"""One npy, npz, safetensors or GGUF file: its header, and how to read each of its tensors."""

import json
import zipfile
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy import gguf
lazy import ml_dtypes
lazy import safetensors

from qrun.runner.core.kernels import Array, Shape, storage

# safetensors' names for the 8-bit floats, and ml_dtypes'.
FP8_TYPES = {
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
}


class Stored(NamedTuple):
    file: Path
    shape: Shape
    read: Callable[[], Array]
    packing: str = ""  # the block format that it is stored in
    is_fp8: bool = False  # then what is read may still have to be scaled


class Header(NamedTuple):
    tensors: dict[str, Stored]
    part_count: int = 1  # of the split GGUF that this file says it belongs to
    tensor_count: int | None = None  # in all those parts


def _npy_header(path: Path) -> Header:
    read = partial(np.lib.format.open_memmap, path, mode="r")
    return Header({"": Stored(path, read().shape, read)})


def _npz_header(path: Path) -> Header:
    tensors = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as file:
                major, _ = np.lib.format.read_magic(file)
                read_header = (
                    np.lib.format.read_array_header_1_0
                    if major == 1
                    else np.lib.format.read_array_header_2_0
                )
                name = member.removesuffix(".npy")
                tensors[name] = Stored(path, read_header(file)[0], partial(_read_npz, path, name))
    return Header(tensors)


def _read_npz(path: Path, name: str) -> Array:
    with np.load(path) as archive:
        return np.asarray(archive[name])


def _safetensors_header(path: Path) -> Header:
    tensors = {}
    with safetensors.safe_open(path, "np") as file:
        for name in file.offset_keys():
            tensor = file.get_slice(name)
            is_fp8 = tensor.get_dtype() in FP8_TYPES
            read = partial(_read_fp8 if is_fp8 else _read_safetensors, path, name)
            tensors[name] = Stored(path, tuple(tensor.get_shape()), read, is_fp8=is_fp8)
    return Header(tensors)


def _read_safetensors(path: Path, name: str) -> Array:
    with safetensors.safe_open(path, "np") as file:
        if file.get_slice(name).get_dtype() == "BF16":
            storage("bfloat16")  # teaches NumPy the type's name
        return np.asarray(file.get_tensor(name))


def _read_fp8(path: Path, name: str) -> Array:
    """As float32. The library cannot give these types to NumPy, but it has checked the header."""
    with path.open("rb") as file:
        entry = json.loads(file.read(int.from_bytes(file.read(8), "little")))[name]
        start, end = entry["data_offsets"]
        codes = np.fromfile(file, np.uint8, end - start, offset=start)
    values: Array = codes.view(getattr(ml_dtypes, FP8_TYPES[entry["dtype"]]))
    return values.astype(np.float32).reshape(entry["shape"])


def _gguf_header(path: Path) -> Header:
    """The reader is not kept, since it would keep every page that was once read."""
    reader, tensors = gguf.GGUFReader(path), {}
    for tensor in reader.tensors:
        data, kind = tensor.data, tensor.tensor_type
        read = partial(_read_gguf, path, data.dtype, tensor.data_offset, data.shape, kind)
        packing = kind.name if data.dtype == np.uint8 and kind.name != "BF16" else ""
        tensors[tensor.name] = Stored(path, tuple(map(int, tensor.shape[::-1])), read, packing)
    parts, total = reader.get_field("split.count"), reader.get_field("split.tensors.count")
    if parts and parts.contents() > 1:  # merging the parts leaves a count of 0
        return Header(tensors, parts.contents(), total and total.contents())
    return Header(tensors)


def _read_gguf(path: Path, dtype: Any, offset: int, stored_shape: Shape, kind: Any) -> Array:
    stored = np.memmap(path, dtype, "r", offset, stored_shape)
    return np.asarray(gguf.dequantize(stored, kind) if dtype == np.uint8 else stored)


FORMATS = {
    ".npy": _npy_header,
    ".npz": _npz_header,
    ".safetensors": _safetensors_header,
    ".gguf": _gguf_header,
}


def header_of(path: Path) -> Header:
    status = path.stat()
    return _cached_header(path.absolute(), status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=1024)  # the largest models have a few hundred parts
def _cached_header(path: Path, size: int, modified: int) -> Header:
    """Every case asks again, and parsing a GGUF's vocabulary takes seconds."""
    return FORMATS[path.suffix.lower()](path)
