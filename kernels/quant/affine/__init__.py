"""Affine quantization, and the observers that calibrate it."""
