"""Models in several files, and FP8 tensors with their scales."""

import json
import os
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file
from suite_tools import complaint, measure, one, plan, write

from qrun.kernels.core.errors import Unsupported
from qrun.runner import run
from qrun.runner.suite.tensors.files import read_tensor, tensor_shapes

TENSORS = {f"t{n}.weight": np.full((2, 32), n + 1, np.float32) for n in range(3)}
INDEX = "m.safetensors.index.json"
E4M3 = ml_dtypes.float8_e4m3fn


def split_gguf(name="m.gguf", tensors=TENSORS):
    """Four parts, of which the first holds no tensors."""
    writer = gguf.GGUFWriter(name, "test", split_max_tensors=1, small_first_shard=True)
    for tensor_name, tensor in tensors.items():
        writer.add_tensor(tensor_name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def shards(tensors=TENSORS, spelling="m-{:05}-of-{:05}.safetensors", first=1):
    """One for each tensor, and their index."""
    weight_map = {name: spelling.format(n, len(tensors)) for n, name in enumerate(tensors, first)}
    for name, file in weight_map.items():
        save_file({name: tensors[name]}, file)
    write(INDEX, json.dumps({"metadata": {}, "weight_map": weight_map}))


def suite(path):
    return one(f"ops: abs, impls: numpy, data: '{path}'")


def values_in(path):
    names = [case.tensor.name for case in plan(suite(path))]
    return {name: read_tensor(Path(path), name) for name in names}


@pytest.mark.parametrize(
    "path",
    ["m-00001-of-00004.gguf", "m-00003-of-00004.gguf", "*.gguf", INDEX, "m-*.safetensors"],
)
def test_a_model_is_read_from_all_its_parts(path):
    split_gguf()
    shards()
    np.testing.assert_equal(values_in(path), TENSORS)


@pytest.mark.parametrize(
    ("spelling", "first"),
    [("m-{:05}-of-{:06}.safetensors", 1), ("m-{}-of-{}.safetensors", 0), ("m{}.safetensors", 1)],
)
def test_shards_are_found_however_they_are_numbered(spelling, first):
    shards(spelling=spelling, first=first)
    assert list(values_in("*.safetensors")) == list(values_in(INDEX)) == list(TENSORS)


@pytest.mark.parametrize(
    ("path", "part"),
    [
        ("m-00002-of-00004.gguf", "m-00004-of-00004.gguf"),
        (INDEX, "m-00002-of-00003.safetensors"),
        ("*.safetensors", "m-00003-of-00003.safetensors"),
    ],
)
def test_a_damaged_or_missing_part_is_named(path, part):
    split_gguf()
    shards()
    Path(part).write_bytes(Path(part).read_bytes()[:-40])
    assert f"{part} is damaged" in complaint(suite(path))
    Path(part).unlink()
    assert f"its part {part} is missing" in complaint(suite(path))


def test_files_that_are_not_one_whole_model_are_refused():
    split_gguf()
    Path("renamed.gguf").write_bytes(Path("m-00002-of-00004.gguf").read_bytes())
    assert "it is one of 4 parts" in complaint(suite("renamed.gguf"))
    Path("m-00003-of-00004.gguf").write_bytes(Path("m-00001-of-00004.gguf").read_bytes())
    assert "hold 2 tensors, but should hold 3" in complaint(suite("m-00001-of-00004.gguf"))
    shards()
    save_file(TENSORS, "whole.safetensors")
    assert "both hold a tensor named 't0.weight'" in complaint(suite("*.safetensors"))
    save_file({"other": np.ones(1)}, "m-00001-of-00003.safetensors")
    assert "it lists 't0.weight', which m-00001" in complaint(suite(INDEX))
    assert "not an index" in complaint(suite(write("config.json", "{}")))
    assert "no such file" in complaint(suite("none/*.safetensors"))


def test_chosen_shards_are_read_without_the_rest_even_in_a_folder_with_brackets(monkeypatch):
    Path("[a]").mkdir()
    monkeypatch.chdir("[a]")
    shards()
    Path("m-00003-of-00003.safetensors").unlink()
    assert list(values_in("m-00002-of-00003.safetensors")) == ["t1.weight"]
    assert list(values_in("m-0000[12]-*.safetensors")) == ["t0.weight", "t1.weight"]


def codes(*shape, dtype=E4M3):
    return np.random.default_rng(0).normal(0, 20, shape).astype(dtype)


def scales(*shape):
    return np.random.default_rng(1).uniform(0.01, 2, shape).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "shape", "scale_shape", "block"),
    [
        ("weight_scale", (4, 4), (), (4, 4)),
        ("scale_weight", (4, 4), (1,), (4, 4)),
        ("qscale_weight", (4, 4), (4,), (1, 4)),
        ("weight_scale", (4, 6), (4, 1), (1, 6)),
        ("weight_scale", (4, 6), (1, 6), (4, 1)),
        ("weight_scale", (2, 288), (2, 3), (1, 128)),
        ("weight_scale", (2, 384), (2, 4), (1, 96)),
        ("weight_scale_inv", (192, 576), (2, 5), (128, 128)),
        ("weight_scale_inv", (2, 130, 256), (2, 2, 2), (1, 128, 128)),
        ("weight_scale", (8, 12), (2, 1, 3, 1), (4, 4)),
        ("scale", (3, 4, 4), (3,), (1, 4, 4)),
    ],
)
def test_an_fp8_tensor_is_its_codes_times_their_scales(name, shape, scale_shape, block):
    stored, factors = codes(*shape), scales(*scale_shape)
    norm = np.ones(3, np.float32)
    others = {"a.input_scale": scales(1), "attention.k_scale": scales(1), "norm.scale": norm}
    shards({"a.weight": stored, f"a.{name}": factors, **others})
    grid = factors.reshape([-(-length // step) for length, step in zip(shape, block, strict=True)])
    spread = np.kron(grid, np.ones(block, np.float32))[tuple(map(slice, shape))]
    wanted = {"a.weight": stored.astype(np.float32) * spread}
    np.testing.assert_equal(values_in(INDEX), wanted | {"norm.scale": norm})
    np.testing.assert_equal(values_in("m-00001-of-00005.safetensors"), wanted)


@pytest.mark.parametrize("dtype", [E4M3, ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fnuz])
@pytest.mark.parametrize(
    "quarter",
    [np.uint8(125), ml_dtypes.float8_e8m0fnu(0.25), ml_dtypes.bfloat16(0.25)],
    ids=["exponent", "e8m0", "bfloat16"],
)
def test_every_type_of_code_and_scale(dtype, quarter):
    stored = codes(2, 64, dtype=dtype)
    save_file({"w": stored, "w_scale": np.full((2, 2), quarter), "cast": stored}, "m.safetensors")
    plain = stored.astype(np.float32)
    np.testing.assert_equal(values_in("m.safetensors"), {"w": plain / 4, "cast": plain})


@pytest.mark.parametrize(
    ("spelling", "has_index"), [("m-{}-of-{}.safetensors", False), ("m{}.safetensors", True)]
)
def test_a_lone_shards_scales_are_found_by_number_or_by_the_index(spelling, has_index):
    shards({"weight": np.ones(2, E4M3), "weight_scale": np.float32([3])}, spelling)
    if not has_index:
        Path(INDEX).unlink()
    assert values_in(spelling.format(1, 2))["weight"].tolist() == [3, 3]


def test_the_config_settles_a_blocks_length():
    ones = np.ones((1, 6), E4M3)
    save_file({"weight": ones, "weight_scale_inv": np.float32([[1, 2]])}, "m.safetensors")
    with pytest.raises(Unsupported, match="how 2 scales share an axis of 6 values"):
        values_in("m.safetensors")
    write("config.json", json.dumps({"quantization_config": {"weight_block_size": [3, 3]}}))
    assert values_in("m.safetensors")["weight"].tolist() == [[1, 1, 1, 2, 2, 2]]


def test_fp8_tensors_are_measured_but_never_without_their_scales():
    tensors = {f"{layer}.weight": codes(2, 32) for layer in "abcd"}
    shards(
        tensors
        | {"a.weight_scale": scales(1), "b.weight_scale": scales(5), "c.weight.scales": scales(1)}
    )
    text = one(
        "ops: quantize, params: {format: q8_0}, impls: reference, data: 'PATH'",
        "settings: {time: 0}\n",
    )
    rows = measure(text.replace("PATH", INDEX)).rows()
    assert [row["status"] for row in rows[:4]] == ["ok", "skipped", "skipped", "ok"]
    assert "scales of shape (5,) do not fit" in rows[1]["reason"]
    assert "c.weight.scales may be" in rows[2]["reason"]
    Path("m-00005-of-00007.safetensors").unlink()
    with pytest.raises(Unsupported, match="a shard that is missing"):
        read_tensor(Path("m-00001-of-00007.safetensors"), "a.weight")


def test_the_scales_of_packed_weights_are_not_taken_for_weights():
    packed = {"a.weight": np.ones((2, 8), np.uint8), "a.weight_scale": codes(2, 1)}
    save_file(packed | {"a.weight_scale_2": scales(1)}, "m.safetensors")
    assert list(tensor_shapes(Path("m.safetensors"))) == ["a.weight"]


@pytest.mark.parametrize(
    ("path", "part"),
    [
        ("m-00001-of-00004.gguf", "m-00004-of-00004.gguf"),
        ("m-00001-of-00002.safetensors", "m-00002-of-00002.safetensors"),
    ],
)
def test_resuming_notices_a_change_to_any_part(path, part):
    split_gguf()
    shards({"a.weight": codes(2, 32), "a.weight_scale": scales(1)})

    def first_times():
        results = run(write("s.yaml", suite(path)), quiet=True, resume=True)
        return results.cases[0].impls[0].replicates

    before = first_times()
    assert first_times() == before
    os.utime(part, ns=(0, 0))
    assert first_times() != before
