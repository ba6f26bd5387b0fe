"""What the normalize loop's plan, driver and kernel agree on."""

from enum import IntFlag

BUFFERED_LENGTH = 4096


class NormalizeVariant(IntFlag):
    DOWN = 1  # the lines are columns; otherwise they are rows
    STRIDED = 2  # some operand's columns are not next to one another
    BUFFERED = 4  # between passes, a line waits in a buffer of its working type
