# The block formats' targets against ggml: see block_ratios.py.
settings: {memory: false, time: 100ms}
defaults:
  impls: [numba, ggml]
  calls: native
  shapes: [5888, 65536, 261376, 4201216]
  params:
    format: [f16, bf16, q4_0, q4_1, q5_0, q5_1, q8_0, q8_1, q2_K, q3_K, q4_K, q5_K, q6_K, q8_K,
             iq4_nl, iq4_xs, mxfp4, tq1_0, tq2_0]
benchmarks:
  - ops: quantize
    rows:
      - {params: {format: f16}, expect: {min_speedup: 0.95, min_geomean_speedup: 8}}
      - {exclude: {params: {format: f16}}, expect: {min_speedup: 2, min_geomean_speedup: 8}}
  - ops: dequantize
    exclude: {params: {format: q8_1}}  # ggml has none
    expect: {min_speedup: 1, min_geomean_speedup: 3}
  - ops: vec_dot
    exclude: {params: {format: [q8_1, q8_K]}}
    expect: {min_speedup: 0.9, min_geomean_speedup: 1.3}
