"""Tensors in npy, npz, safetensors and GGUF files."""
