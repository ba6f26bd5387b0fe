"""One program for each row, with the number of warps left to Triton's autotuner."""

import triton
import triton.language as tl


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (4, 8, 16)], key=["length"])
@triton.jit
def normalize_row(x, weight, out, length, epsilon, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    inside, places = columns < length, tl.program_id(0) * length + columns
    row = tl.load(x + places, inside, other=0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / length + epsilon)
    tl.store(out + places, row * scale * tl.load(weight + columns, inside), inside)
