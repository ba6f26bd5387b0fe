# The sweep behind "Reductions, matrix products and named ops" in docs/performance.md.
# Run it with kernel_ratios.py --every-case.
defaults:
  impls: [numba, numpy, torch]
  threads: [1, 2]
  settings: {memory: false, time: 40ms, precision: 3%}
benchmarks:
  - name: reductions
    expect: {min_speedup: 0.9, min_geomean_speedup: 2, over: peers}
    ops: [sum, mean, prod, min, max, norm1, norm2]
    shapes: &grids [32x32, 1021x7, 1024x1024, 3x1000003]
    axes: [0, 1, all]
  - name: reductions in other dtypes
    expect: {min_speedup: 0.9, over: peers}
    ops: [sum, max, argmax, var]
    dtypes: [int8, float64]
    shapes: 1021x1031
    axes: [0, 1]
  - name: argmin and argmax along the slow axis
    expect: {min_speedup: 8, over: peers}
    ops: [argmin, argmax]
    shapes: *grids
    axes: 0
  - name: argmin and argmax otherwise
    expect: {min_speedup: 0.9, over: peers}
    ops: [argmin, argmax]
    shapes: *grids
    axes: [1, all]
  - name: var and std
    expect: {min_speedup: 3, over: peers}
    ops: [var, std]
    shapes: *grids
    axes: [0, 1, all]
  - name: matmul up to 32
    expect: {min_speedup: 1, over: peers}
    ops: matmul
    dtypes: [float32, float64]
    shapes: [4x4, 16x16, 32x32, 31x7/7x29]
    orders: [C, C/F/C]
  - name: matmul from 256
    expect: {min_speedup: 0.85, over: peers}
    ops: matmul
    dtypes: [float32, float64]
    rows:
      - {shapes: 256x256, orders: [C, C/F/C, F/C/C]}
      - {shapes: [512x512, 1024x1024, 1021x517/517x259]}
  - name: matmul in other shapes
    ops: matmul
    shapes: [64x64, 128x128, 1021x7/7x1021, 3x1000003/1000003x3, 1024x1024/1024, 1024/1024x1024, 64x32x32]
  - name: softmax
    expect: {min_speedup: 0.9, min_geomean_speedup: 2, over: peers}
    ops: softmax
    shapes: *grids
    axes: [0, 1]
  - name: layer_norm
    expect: {min_speedup: 0.9, min_geomean_speedup: 2, over: peers}
    ops: layer_norm
    shapes: [32x32/32/32, 1021x7/7/7, 4096x128/128/128, 1024x1024/1024/1024, 3x1000003/1000003/1000003]
  - name: gather
    expect: {min_speedup: 0.9, over: peers}
    ops: gather
    rows:
      - {shapes: [32x32/32, 1021x7/1021, 4096x128/4096, 1024x1024/1024, 3x1000003/3], axes: 0}
      - {shapes: [32x32/32, 1021x7/7, 1024x1024/1024, 3x1000003/100003], axes: 1}
  - name: permute
    expect: {min_speedup: 0.9, min_geomean_speedup: 2, over: peers}
    ops: permute
    rows:
      - {shapes: *grids}
      - {shapes: [16x32x64x64, 8x3x224x224], params: {order: [[0, 2, 3, 1]]}}
      - {shapes: [16x64x64x32, 8x224x224x3], params: {order: [[0, 3, 1, 2]]}}
