# bottleneck's table against NumPy. It needs `pip install bottleneck`.
benchmarks:
  - ops: numpy:nansum
    impls: [{numpy: numpy:nansum}, {bottleneck: bottleneck:nansum}]
    dtypes: float64
    rows:
      - shapes: 100
      - shapes: 1000x1000
        axes: [all, 0, 1]
        data: [normal, {dist: normal, nan: 20%}]
