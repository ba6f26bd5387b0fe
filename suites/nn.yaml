# libnd4j's declarable kind: named ops, each with its own arguments.
name: nn
defaults:
  impls: [numba, numpy, torch]
  threads: [1, all]
benchmarks:
  - name: rows
    dims: {M: [2^10, 2^12], N: [4, 128, 1024]}
    rows: &named_ops
      - {ops: softmax, shapes: MxN}
      - {ops: layer_norm, shapes: MxN/N/N}
      - {ops: gather, shapes: MxN/M}
  - name: NCHW to NHWC
    ops: permute
    shapes: 16x32x64x64
    params: {order: [[0, 2, 3, 1]]}
  - name: C to F and back
    ops: copy
    shapes: 1024x1024
    orders: [C/F, F/C]
  - name: rows
    tags: long
    dims: {M: [2^14, 2^16, 2^18], N: [4, 128, 1024]}
    rows: *named_ops
