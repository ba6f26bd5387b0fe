# MegEngine's element-wise benchmark, and a sweep over sizes and layouts.
name: elemwise
defaults:
  impls: [numba, numpy, torch]
  baseline: numpy
  shapes: 10x50x10x100
benchmarks:
  - name: unary
    rows:
      - {ops: [relu, abs], dtypes: [int8, int16, int32, float32]}
      - {ops: [sigmoid, exp, tanh, fast_tanh]}

  - name: requantize
    ops: [qrelu, qabs]
    dtypes: qint32
    params: {scale_in: 62.5, scale_out: 2.5}

  - name: binary
    rows:
      - ops: [add, sub, mul, minimum, maximum, fuse_add_relu]
        dtypes: [int8, int16, int32, float32]
      - ops: [div, fuse_add_sigmoid, fuse_add_tanh]
    shapes: [10x50x10x100, 10x50x10x100/1x50x1x1, 10x50x10x100/1]

  - name: ternary
    ops: fuse_mul_add3
    rows:
      - dtypes: [int8, int16, int32, float32]
      - dtypes: [float32, float16]
        shapes: [10x50x10x100/1/1, 1/10x50x10x100/1]

  # exp overflows float32 above 88.376: these inputs do so in 25%, 50%, 75% and 99.99% of values.
  - name: overflow
    ops: [exp, tanh, sigmoid]
    shapes: 355600
    data:
      - normal
      - {dist: uniform, low: 0, high: 117.835}
      - {dist: uniform, low: 0, high: 176.7525}
      - {dist: uniform, low: 0, high: 353.505}
      - {dist: uniform, low: 0, high: 883762.6}

  - name: layouts
    ops: fuse_add_relu
    shapes: [8x8, 64x64, 256x256, 1024x1024]
    orders: [C, C/F]
    inplace: [false, true]

  - name: reduce
    ops: sum
    shapes: 1024x1024
    axes: [0, 1, all]
