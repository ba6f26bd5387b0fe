"""`qrun quantize-perf` means by each figure what ggml's test-quantize-perf does."""

import ctypes
import re
from dataclasses import replace

import numpy as np
import pytest
from ggml_library import needs_ggml
from made_up_results import case, impl, results
from suite_tools import one, plan

from qrun.kernels.core.thread_limit import threads
from qrun.runner.api.quantize_perf import OPS, lines, measure
from qrun.runner.peers import PEERS


@pytest.mark.parametrize("name", OPS)
def test_throughput_is_in_ggmls_units_of_one_row_by_the_mean_time(name):
    """2^20 values are 4 MB, and 0.5625 MB in q4_0. A call takes 1/1024 s on average."""
    row = impl("numba", 1e9 / 2048, noise=0)
    row.replicates = [own._replace(mean=1e9 / 1024) for own in row.replicates]
    made = replace(case(row, size=2**20, op=OPS[name], benchmark=name), format="q4_0")
    made.work.bits_per_value = 8.5  # the partner's
    text = "\n".join(lines(results(made)))
    assert "1048576 values (4.00 MB)" in text
    assert re.findall(r"(\w+) throughput *: +(\S+) GB/s", text) == [
        ("float32", "4.00"),
        ("quantized", "0.56"),
    ]


@needs_ggml
def test_the_reference_is_ggmls_own_c_function():
    import ggml

    (row,) = measure([64], ["quantize_row_q_reference"], ["q8_0"], 0, 1).rows()
    assert (row["impl"], row["status"]) == ("ggml_reference", "ok")
    arguments = [np.ones(32, np.float32)], np.empty(34, np.uint8), {"format": "q8_0"}
    with threads(1):
        timed = PEERS[row["impl"]].bind("quantize", *arguments).function
    wanted = ggml.ggml.lib.quantize_row_q8_0_ref
    assert len({ctypes.cast(own, ctypes.c_void_p).value for own in (timed, wanted)}) == 1
    (usual,) = plan(one("ops: quantize, shapes: 32, params: {format: q8_0}"))
    assert "ggml_reference" not in [own.label for own in usual.impls]
