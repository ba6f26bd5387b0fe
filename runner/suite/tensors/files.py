"""The tensors that a `data` path stands for, listed from headers and read one at a time.

The path is a file, a part of a split GGUF, the index of sharded safetensors, or a glob.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from qrun.runner.core.errors import quote
from qrun.runner.core.kernels import Array, Shape
from qrun.runner.suite.tensors.formats import FORMATS, Stored, header_of
from qrun.runner.suite.tensors.scales import CONFIG, factors_among, scaled

INDEX_SUFFIX = ".json"
SUFFIXES = (*FORMATS, INDEX_SUFFIX)
NUMBERED = re.compile(r"(?P<stem>.*-)(?P<number>\d+)(?P<rest>-of-(?P<count>\d{1,6})\..+)")


class Model(NamedTuple):
    chosen: list[Path]  # the files whose tensors the path stands for
    tensors: dict[str, Stored]  # theirs, and those of other shards, which may hold their scales
    files: list[Path]  # all that its values depend on
    is_whole: bool  # no shard is missing that could hold a scale


def _numbered_parts(path: Path) -> list[Path]:
    """For NAME-00002-of-00005.EXT, all five in order, whether or not they exist."""
    if not (match := NUMBERED.fullmatch(path.name)):
        return [path]
    stem, rest, count = match["stem"], match["rest"], int(match["count"])
    others = filter(None, (NUMBERED.fullmatch(file.name) for file in path.parent.iterdir()))
    found = {
        int(m["number"]): m["number"] for m in others if (m["stem"], m["rest"]) == (stem, rest)
    }
    first, width = 0 if 0 in found else 1, min(map(len, found.values()))
    numbers = sorted({*found, *range(first, first + count)})
    return [path.with_name(f"{stem}{found.get(n, str(n).zfill(width))}{rest}") for n in numbers]


def _require(parts: list[Path]) -> list[Path]:
    if missing := [part.name for part in parts if not part.is_file()]:
        more = f", and so are {len(missing) - 1} more" if len(missing) > 1 else ""
        raise ValueError(f"its part {missing[0]} is missing{more}")
    return parts


def _weight_map(index: Path) -> dict[str, Path]:
    match json.loads(index.read_bytes()):
        case {"weight_map": dict(names)} if all(
            str(file).endswith(".safetensors") for file in names.values()
        ):
            return {name: index.parent / file for name, file in names.items()}
    raise ValueError("it is not an index with a weight_map of safetensors files")


def _indexed_parts(index: Path) -> list[Path]:
    file_by_tensor = _weight_map(index)
    parts = _require(sorted(set(file_by_tensor.values())))
    tensors = _tensors_in(parts)
    if lost := [name for name in file_by_tensor if name not in tensors]:
        raise ValueError(
            f"it lists {quote(lost[0])}, which {file_by_tensor[lost[0]].name} does not hold"
        )
    return parts


def _gguf_parts(path: Path) -> list[Path]:
    header = header_of(path)
    if header.part_count == 1:
        return [path]
    parts = _numbered_parts(path)
    if len(parts) != header.part_count:
        raise ValueError(
            f"it is one of {header.part_count} parts, and the others can be found only under "
            f"their original names, such as NAME-00001-of-{header.part_count:05}.gguf"
        )
    count = len(_tensors_in(_require(parts)))
    if header.tensor_count not in (None, count):
        raise ValueError(f"its parts hold {count} tensors, but should hold {header.tensor_count}")
    return parts


def _parts_of(file: Path) -> list[Path]:
    """The files that this one stands for. A safetensors shard is usable without the others."""
    if file.suffix.lower() == INDEX_SUFFIX:
        return _indexed_parts(file)
    return _gguf_parts(file) if file.suffix.lower() == ".gguf" else [file]


def _matching_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    folder = next(parent for parent in path.parents if parent.is_dir())  # even if its name has a [
    pattern = str(path.relative_to(folder))
    files = sorted(file for file in folder.glob(pattern) if not file.is_dir())
    if not files:
        raise ValueError("there is no such file; paths are relative to the suite")
    shards = _with_numbered_parts(files)
    _require([shard for shard in shards if shard.relative_to(folder).full_match(pattern)])
    return files


def _with_numbered_parts(files: Iterable[Path]) -> list[Path]:
    shards: list[Path] = []
    for file in files:
        if file not in shards:
            shards += _numbered_parts(file)
    return shards


def _with_other_shards(files: list[Path]) -> list[Path]:
    """All the model's shards, found by an index in their folder, or else by their numbers."""
    for index in sorted(files[0].parent.glob("*.safetensors.index*.json")):
        if (listed := set(_weight_map(index).values())).issuperset(files):
            return sorted(listed)
    return _with_numbered_parts(files)


def _tensors_in(files: Iterable[Path]) -> dict[str, Stored]:
    tensors: dict[str, Stored] = {}
    for file in files:
        try:
            in_file = header_of(file).tensors
        except ImportError:
            raise
        except Exception as error:  # each library raises its own type for a damaged file
            raise ValueError(f"{file.name} is damaged: {error}") from None
        if repeated := in_file.keys() & tensors.keys():
            name = min(repeated)
            raise ValueError(
                f"{tensors[name].file.name} and {file.name} both hold a tensor named "
                f"{quote(name)}, so they are not parts of one model; list them one by one"
            )
        tensors |= in_file
    return tensors


def _model(path: Path) -> Model:
    named = _matching_files(path.absolute())
    chosen = list(dict.fromkeys(part for file in named for part in _parts_of(file)))
    tensors = _tensors_in(chosen)
    if not any(tensor.is_fp8 or "scale" in name for name, tensor in tensors.items()):
        return Model(chosen, tensors, [*named, *chosen], is_whole=True)
    shards = _with_other_shards(chosen)
    present = [shard for shard in shards if shard.is_file()]
    config = chosen[0].with_name(CONFIG)
    files = [file for file in (*named, *present, config) if file.is_file()]
    return Model(chosen, _tensors_in(present), files, present == shards)


def tensor_shapes(path: Path) -> dict[str, Shape] | str:
    """Each tensor's shape, or why they cannot be read."""
    try:
        model = _model(path)
    except ModuleNotFoundError as error:
        return f"it needs the package {error.name}, which qrun's weights extra installs"
    except Exception as error:  # each library raises its own type for a damaged file
        return str(error)
    chosen, factors = set(model.chosen), factors_among(model.tensors)
    shapes = {
        name: tensor.shape
        for name, tensor in model.tensors.items()
        if tensor.file in chosen and name not in factors
    }
    return shapes or "it holds no tensors"


def files_of(path: Path) -> list[Path]:
    """Every file that the tensors' values depend on."""
    return list(dict.fromkeys(_model(path).files))


def read_tensor(path: Path, name: str) -> Array:
    """Raises Unsupported for an FP8 tensor whose scaling cannot be established."""
    model = _model(path)
    if model.tensors[name].is_fp8:
        return scaled(name, model.tensors, model.is_whole)
    return model.tensors[name].read()


def packing_of(path: Path, name: str) -> str:
    """The block format that a tensor is stored in, if any."""
    return _model(path).tensors[name].packing
