"""Traced vector IR: packing, unpacking and dot products of blocks."""
