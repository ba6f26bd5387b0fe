# RMS norm in NumPy, eager and compiled torch, and JAX: forward alone, and with its gradients.
benchmarks:
  - ops: rms_norm.py:plain
    impls:
      - reference
      - eager: {call: rms_norm.py:in_torch, arrays: torch}
      - compiled: {make: rms_norm.py:compiled, arrays: torch}
      - module: {make: rms_norm.py:module, arrays: torch}
      - jitted: {make: rms_norm.py:jitted, arrays: jax}
    dims: {M: [16, 1024], K: 1024}
    shapes: MxK/K
    gradients: [false, true]
