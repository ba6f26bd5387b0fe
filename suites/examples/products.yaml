# PyTorch's operator_benchmark for matmul. An input in F order is a transposed one.
benchmarks:
  - ops: matmul
    rows:
      - {shapes: 1x1, orders: F/C/C}
      - {shapes: 128x128, orders: C/F/C}
      - {shapes: 256x256, orders: F/F/C}
      - {shapes: 32xN/Nx64, dims: {N: [128, 512]}, orders: [C/C/C, C/F/C, F/C/C, F/F/C]}
