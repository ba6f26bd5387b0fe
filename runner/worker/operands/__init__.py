"""A case's input values, and the buffers that hold them."""
