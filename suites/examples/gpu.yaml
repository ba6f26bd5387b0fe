# RMS norm on a GPU, as a Python program sees it and as the card's own busy time.
benchmarks:
  - ops: rms_norm.py:plain
    impls:
      - eager: {call: rms_norm.py:in_torch, arrays: torch}
      - compiled: {make: rms_norm.py:compiled, arrays: torch}
      - jitted: {make: rms_norm.py:jitted, arrays: jax}
      - triton: {make: rms_norm_kernels.py:in_triton, arrays: torch}
      - cupy: {make: rms_norm_kernels.py:in_cupy, arrays: cupy}
    device: cuda
    dims: {M: [16, 2048], K: 4096}
    shapes: MxK/K
    flops: 4*M*K
    rows:
      - {calls: python}
      - {calls: native, cache: cold}
