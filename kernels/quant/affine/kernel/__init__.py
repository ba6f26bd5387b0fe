"""Traced vector IR: the passes over data that observers and affine schemes make."""
