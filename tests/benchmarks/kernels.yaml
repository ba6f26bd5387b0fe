# The element-wise kernels' targets, and the sweep behind docs/performance.md: see kernel_ratios.py.
defaults:
  impls: [numba, numpy, torch]
  threads: [1, all]
  expect: {min_speedup: 0.9, over: peers}
  settings: {memory: false, time: 60ms, precision: 3%}
benchmarks:
  - name: light
    ops: [copy, neg, abs, relu, leaky_relu, h_swish, sqrt, add, sub, mul, div, minimum, maximum]
    dtypes: &dtypes [int8, int32, float16, bfloat16, float32, float64]
    shapes: &sizes [30011, 1000003]
  - name: transcendental
    ops: [exp, log, tanh, fast_tanh, sigmoid, erf, gelu, silu, pow]
    dtypes: *dtypes
    shapes: *sizes
  - name: fused in cache
    expect: {min_speedup: 1.5, over: peers}
    ops: [fuse_add_relu, fuse_add_sigmoid, fuse_add_tanh, fuse_mul_add3]
    dtypes: *dtypes
    shapes: 30011
  - name: fused beyond L2
    ops: [fuse_add_relu, fuse_add_sigmoid, fuse_add_tanh, fuse_mul_add3]
    dtypes: *dtypes
    shapes: 1000003
  - name: requantizing
    ops: [qrelu, qabs, qadd]
    dtypes: [qint8, qint32]
    shapes: *sizes
  - name: sum
    ops: sum
    dtypes: [int8, float16, float32, float64]
    shapes: [1021x1031, 100003x7, 3x100003]
    axes: [0, 1]
  - name: C with F at 1024x1024
    expect: {min_speedup: 4, over: peers}
    ops: add
    dtypes: *dtypes
    shapes: 1024x1024
    orders: C/F
  - name: other layouts
    ops: [add, fuse_add_sigmoid]
    dtypes: [int8, float32, float64]
    rows:
      - {shapes: 1021x1031, orders: C/F}
      - {shapes: 30011, strides: [2/2/1, 5/5/3, -1/-1/1]}
      - {shapes: 300007, offsets: 16/32/48}
      - {shapes: [20011x4/20011x1, 20011x33/33, 300007/scalar]}
  - name: RAM
    ops: [copy, add, exp, sum]
    shapes: RAM
