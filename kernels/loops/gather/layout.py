"""What the gather loop's plan, driver and kernel agree on."""

from enum import IntEnum

from qrun.kernels.runtime.structs import Struct


class GatherVariant(IntEnum):
    COPY = 0
    CHECK = 1  # reads the indices, and writes no output


class GatherJob(Struct):
    length: int  # of the axis that the indices pick from
    stride: int
    has_bad_index: int  # the kernel sets it
