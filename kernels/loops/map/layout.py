"""What the map loop's plan, driver and kernel agree on."""

from enum import IntEnum


class MapVariant(IntEnum):
    PLAIN = 0
    PAST_CACHES = 1  # its stores go straight to memory
