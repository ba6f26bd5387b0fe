"""The calls to NVIDIA's libraries, against their headers and their assembler. No card is needed."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from qrun.runner.backends.cuda import probes

pytestmark = pytest.mark.skipif(
    not (sys.platform == "linux" and importlib.util.find_spec("triton") and shutil.which("gcc")),
    reason="needs gcc, and the headers that come with Triton",
)
STAND_IN = Path(__file__).parents[1] / "simulated_gpu" / "driver.c"
START = """
import ctypes, gc, numpy as np, pytest
from qrun.runner.backends.backend import Declined
from qrun.runner.backends.cuda import open_gpu
gpu, library = open_gpu(), ctypes.CDLL("libcuda.so.1")
"""


def toolkit():
    return Path(importlib.util.find_spec("triton").origin).parent / "backends" / "nvidia"


@pytest.fixture(scope="module")
def run_on_stand_in(tmp_path_factory):
    """In a process of its own, which loads it under the names of both libraries."""
    folder, headers = tmp_path_factory.mktemp("driver"), toolkit() / "include"
    header = (headers / "cupti_activity.h").read_text()
    command = ["gcc", "-shared", "-fPIC", f"-I{headers}", STAND_IN, "-o", folder / "libcuda.so.1"]
    for kind in ("Kernel", "Memcpy", "Memset"):
        latest = max(map(int, re.findall(rf"}} CUpti_Activity{kind}(\d+);", header)))
        command.append(f"-D{kind.upper()}_RECORD=CUpti_Activity{kind}{latest}")
    subprocess.run(command, check=True)
    (folder / "libcupti.so.13").symlink_to("libcuda.so.1")

    def run(code):
        script = [sys.executable, "-c", START + textwrap.dedent(code)]
        subprocess.run(script, env=os.environ | {"LD_LIBRARY_PATH": str(folder)}, check=True)

    return run


def test_memory_and_limits(run_on_stand_in):
    run_on_stand_in("""
        memory, values, back = gpu.allocate(8000), np.arange(1000.0), np.zeros(1000)
        gpu.upload(memory.address, values)
        gpu.download(memory.address, back)
        assert (back == values).all()
        with pytest.raises(Declined, match="too little free memory"):
            gpu.allocate(2**40)
        card = gpu.measure()
        assert card[:4] == ("Card", "CUDA 13.2", 2**36, 2**16)
        assert card.flops_per_s["float32"] == pytest.approx(2 * 16 * 256 * 256 / 2e-6, rel=0.1)
    """)


def test_records_are_read_across_buffers_and_a_slow_launch_is_no_disagreement(run_on_stand_in):
    run_on_stand_in("""
        memory, values = gpu.allocate(80), np.zeros(10)
        def work():
            for _ in range(500):
                gpu.upload(memory.address, values)
                gpu.empty_cache()
                gpu.download(memory.address, values)
        assert gpu.trace(work) == (pytest.approx(500 * 11e-6), 500 * 80)
    """)


def test_the_gpu_can_still_be_used_after_its_clocks_disagreed(run_on_stand_in):
    run_on_stand_in("""
        ctypes.c_int.in_dll(library, "clock_rate").value = 2
        for _ in range(2):
            with pytest.raises(Declined, match="clocks disagree"):
                gpu.trace(gpu.wait)
            gc.collect()
            gpu.empty_cache()
    """)


def test_another_librarys_context_is_not_the_one_that_is_waited_for(run_on_stand_in):
    run_on_stand_in("""
        for use in (gpu.wait, gpu.empty_cache):
            library.cuCtxSetCurrent(ctypes.c_void_p(2))
            use()
    """)


@pytest.mark.parametrize(
    "body", [*map(probes._multiply_adds, probes.PTX_TYPES.values()), probes._loads(2**20)]
)
def test_the_probes_assemble(body):
    Path("probe.ptx").write_text(probes.ptx_of(body))
    subprocess.run([toolkit() / "bin" / "ptxas", "-arch=sm_90", "probe.ptx"], check=True)
