# The quantization ops and observers on each kind of input. A benchmark is a kind; see performance.py.
settings: {memory: false, time: 12ms, precision: 5%}
defaults:
  impls: [numba, ggml, torch]
  threads: [1, 2]
  expect: {min_speedup: 0.9, over: peers}
  rows:
    - ops: &rows [quantize, dequantize, quantize_dot, vec_dot]
      shapes: 20992
      params: &blocks
        format: [f16, bf16, q4_0, q4_1, q5_0, q5_1, q8_0, q2_K, q3_K, q4_K, q5_K, q6_K, iq4_nl, iq4_xs,
                 mxfp4, tq1_0, tq2_0]
    - {ops: matvec, shapes: 53x768/768, params: *blocks}
    - {ops: &affine [quantize, dequantize], shapes: 53x397, axes: [all, 0, 1], params: &int8 {format: int8}}
    - {ops: observe, shapes: 53x397, axes: [all, 0, 1]}
    - {ops: observe, shapes: 53x397, params: &others {observer: [moving_average, histogram, mse, percentile]}}
benchmarks:
  - name: dense
  - name: tiny
    rows:
      - {ops: *rows, shapes: 256, params: *blocks}
      - {ops: matvec, shapes: 3x256/256, params: *blocks}
      - {ops: *affine, shapes: 5x5, axes: [all, 0, 1], params: *int8}
      - {ops: observe, shapes: 5x5, axes: [all, 0, 1]}
      - {ops: observe, shapes: 5x5, params: *others}
  - name: skinny
    rows:
      - {ops: matvec, shapes: [2003x256/256, 3x20992/20992, 11x5888/5888], params: *blocks}
      - {ops: *affine, shapes: 6007x3, axes: [0, 1], params: *int8}
      - {ops: observe, shapes: 6007x3, axes: [0, 1]}
  - name: huge
    rows:
      - {ops: matvec, shapes: 16411x4352/4352, params: {format: [q4_0, q8_0, q2_K, q4_K, q6_K, mxfp4]}}
  - {name: strided, strides: 3}
  - {name: reversed, strides: -1}
  - {name: misaligned, offsets: 24}
  - {name: float16, dtypes: float16}
  - {name: bfloat16, dtypes: bfloat16}
  - {name: float64, dtypes: float64}
  - name: NaN and infinity  # which observers and affine schemes refuse
    data: {dist: normal, nan: 0.02, inf: 0.02}
  - name: zeros, subnormals and outliers
    data: {dist: normal, zero: 0.05, subnormal: 0.05, outliers: 0.01}
