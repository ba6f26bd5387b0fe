# PyTorch's operator_benchmark for binary ops. `--tag long` runs the long sweep instead.
defaults: {ops: [add, mul]}
benchmarks:
  - tags: short
    shapes: [1x1x1, 64x64x64, 64x64x128]
    dtypes: int32
  - tags: long
    dims: {M: [8, 128], N: [32, 64], K: [256, 512]}
    shapes: MxNxK
    dtypes: [int8, int8/int32, int32/int8, int32]
  - tags: [short, broadcast]
    shapes: 64x1x64/1x64x1
