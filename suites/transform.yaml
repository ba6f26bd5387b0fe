# libnd4j's transform (unary) and pairwise kinds.
name: transform
defaults:
  impls: [numba, numpy, torch]
  shapes: {from: 2^8, to: 2^20, times: 16}
  inplace: [false, true]
benchmarks:
  - name: transform
    ops: [abs, sqrt, exp, log, tanh, sigmoid, erf]
  - name: pairwise
    ops: [add, mul, div, maximum, pow]
  - name: large
    tags: long
    ops: [abs, exp, tanh, add, div]
    shapes: [2^24, 2^26]
    threads: [1, all]
