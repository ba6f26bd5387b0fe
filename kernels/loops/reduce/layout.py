"""What the reduce loop's plan, driver and kernel agree on."""

from enum import IntFlag

from qrun.kernels.runtime.layout import Nest
from qrun.kernels.runtime.structs import Struct

INDEX_OPERAND = 2  # the terms' indices move through the nest as a second input would


class ReduceVariant(IntFlag):
    DOWN = 1  # each column gives a result; otherwise each row does
    STRIDED = 2  # the input's columns are not next to one another
    RESCALED = 4  # the second attempt, after a sum may have left the range


class ReduceTraits(Struct):
    needs_values: int  # whether an empty axis has no result
    uses_indices: int


class ReduceJob(Struct):
    terms: int  # of each result
    reduced_axes: Nest  # the kernel's plane has the first; the others lead from plane to plane
    planes: int
    is_doubtful: int  # the kernel sets it to ask for the second attempt
