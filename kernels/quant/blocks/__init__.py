"""ggml's block formats: each described once as data, from which packing and unpacking follow."""
