# Observers and affine schemes against torch, for docs/performance.md: see kernel_ratios.py.
defaults:
  impls: [numba, torch]
  threads: [1, all]
  shapes: [10007, 100003, 1000003, 10000019]
  settings: {memory: false, time: 100ms, precision: 3%}
benchmarks:
  - {name: min/max update, ops: observe, params: {observer: [minmax, moving_average]}}
  - name: per-channel update
    ops: observe
    shapes: &matrices [101x103, 1021x1031, 3001x3011]
    axes: [0, 1]
  - {name: histogram update, ops: observe, params: {observer: [histogram, mse], batches: [1, 4]}}
  - {name: Mse search, ops: observe, params: {observer: mse, phase: qparams, target: [int8, int4]}}
  - {name: per-tensor quantize, ops: quantize, params: {format: int8}}
  - {name: per-channel quantize, ops: quantize, shapes: *matrices, axes: [0, 1], params: {format: int8}}
  - {name: per-group quantize, ops: quantize, shapes: [101x128, 1021x1024], params: {format: int8, group: 32}}
  - {name: dequantize, ops: dequantize, params: {format: int8}}
