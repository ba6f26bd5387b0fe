# libnd4j's scalar kind: an array with a number.
name: scalar
defaults:
  ops: [add, div, pow]
  impls: [numba, numpy, torch]
  dtypes: [float32, float64]
  inplace: [false, true]
benchmarks:
  - shapes: [100/scalar, 32x256/scalar, 32x150x200/scalar]
    threads: [1, all]
  - tags: long
    shapes: [32x3x244x244/scalar, 32x64x128x256/scalar]
    threads: [1, all]
