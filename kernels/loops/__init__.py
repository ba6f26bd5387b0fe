"""One inner kernel per loop shape, and the op-independent driver that calls them by pointer."""
