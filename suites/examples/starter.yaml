# Run with `qrun starter.yaml`, then open reports/starter.html.
benchmarks:
  - name: softplus
    ops: my_kernels.py:softplus  # the reference, which defines the op
    impls: [reference, my_kernels.py:in_numpy, my_kernels.py:in_numba]
    shapes: [100, 1e4, 1e6]
    dtypes: float32
    data: {dist: uniform, low: -5, high: 5}
