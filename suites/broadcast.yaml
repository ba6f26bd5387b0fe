# libnd4j's broadcast kind: a vector added along each axis.
name: broadcast
defaults:
  ops: add
  impls: [numba, numpy, torch]
  inplace: [false, true]
  threads: [1, all]
benchmarks:
  - name: rows
    dims: {N: [4, 16, 64]}
    shapes: &along_each_axis [65536xN/65536x1, 65536xN/N]
  - name: cube
    shapes: [32x128x128/32x1x1, 32x128x128/128x1, 32x128x128/128]
    orders: [C, F]
  - name: rows
    tags: long
    dims: {N: [256, 1024]}
    shapes: *along_each_axis
