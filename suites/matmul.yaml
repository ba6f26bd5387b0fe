# libnd4j's matrix kind: out = alpha a b + beta out. An input in F order is a transposed one.
name: matmul
defaults:
  ops: matmul
  impls: [numba, numpy, torch]
  shapes: NxN
benchmarks:
  - name: squares
    dims: {N: [16, 64, 256]}
    orders: &every_order [C/C/C, C/F/C, F/C/C, F/F/C, C/C/F, C/F/F, F/C/F, F/F/F]
  - name: one side
    dims: {N: {from: 1020, to: 1028}}
    shapes: 128xN/Nx128
  - name: dtypes
    dims: {N: 128}
    dtypes: [int8, float16, bfloat16, float32, float64]
    rows: [{params: {alpha: 1}}, {params: {alpha: 2, beta: 1}}]
  - name: vectors and batches
    shapes: [1024x1024/1024, 1024/1024x1024, 64x32x32, 8x128x64/64x256]
    threads: [1, all]
  - name: squares
    tags: long
    dims: {N: [512, 1024]}
    orders: *every_order
    threads: [1, all]
  - name: one side
    tags: long
    dims: {N: {from: 1020, to: 1028}}
    shapes: [Nx1024/1024x1024, 1024xN/Nx1024, 1024x1024/1024xN]
