# About 30,000 shapes. `qrun plan` gives an estimate, and `--resume` goes on after a stop.
benchmarks:
  - ops: sum
    axes: 1
    dims:
      M: [{from: 1, to: 128}, {from: 128, to: 1024, step: 16}]
      K: [{from: 1, to: 32}, {from: 32, to: 4096, step: 32}, {from: 2^5, to: 2^16, times: 2}]
    shapes: MxK
