# libnd4j's reduction kind.
name: reduce
defaults:
  ops: [sum, prod, max, argmax]
  impls: [numba, numpy, torch]
benchmarks:
  - name: whole
    ops: [sum, mean, prod, min, max, argmin, argmax, var, std, norm1, norm2]
    shapes: [2^8, 2^20]
  - name: rows
    shapes: [1x1048576, 4x262144, 32x32768, 1024x1024]
    axes: [0, 1]
  - name: strided
    shapes: 4096
    strides: [1, 4, 32, 1024]
  - name: large
    tags: long
    ops: [sum, prod, max, argmax, var]
    shapes: [64x1048576, 8192x8192, 1048576x64]
    axes: [0, 1, all]
    threads: [1, all]
