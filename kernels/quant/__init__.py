"""Quantization: ggml's block formats, and affine schemes with their observers."""
