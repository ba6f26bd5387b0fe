# NumPy's benchmark of strided ufuncs: the input's step, then the output's.
benchmarks:
  - ops: [abs, sqrt, exp]
    shapes: 10_000
    dtypes: [float16, float32, float64]
    strides: [1/1, 1/2, 4/1, 4/2]
    data:
      - default
      - {nan: 20%, inf: 20%, subnormal: 20%, zero: 20%}
