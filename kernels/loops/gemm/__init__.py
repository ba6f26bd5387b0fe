"""The matrix product, in blocks that suit the caches and tiles that stay in registers."""
