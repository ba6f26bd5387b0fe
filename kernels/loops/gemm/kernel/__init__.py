"""Traced vector IR: packing the inputs, and multiplying them."""
