# The kernels beside torch.compile and jax.jit, mostly on ops of several steps, which those fuse.
settings: {memory: false}
defaults:
  impls: [numba, torch.compile, jax]
  dims: {M: [4, 128, 4096]}
  shapes: Mx1024
benchmarks:
  - ops: [add, fuse_add_relu, fuse_mul_add3, fuse_add_tanh, gelu, silu]
  - {ops: [softmax, sum, var], axes: 1}
  - {ops: layer_norm, shapes: Mx1024/1024/1024}
