# ggml's block formats beside ggml itself. `--tag long` runs the sizes that leave the caches.
name: quantize
settings: {time: 100ms}
defaults:
  impls: [numba, ggml]
  calls: native
  data: cosine
  ops: [quantize, dequantize, vec_dot]
  params:
    format: [f16, bf16, q4_0, q4_1, q5_0, q5_1, q8_0, q8_1, q2_K, q3_K, q4_K, q5_K, q6_K, q8_K,
             iq4_nl, iq4_xs, mxfp4, tq1_0, tq2_0]
benchmarks:
  - name: levels
    shapes: [L1, L2, L3]

  - name: alignment
    shapes: 65536
    offsets: [0, 4, 32]
    params: {format: [f16, q4_0, q8_0, q4_K, q6_K]}

  - name: partners
    ops: quantize_dot
    shapes: 65536
    params: {format: [q4_0, q4_1, q4_K]}

  - name: matvec
    ops: matvec
    shapes: 1024x4096/4096
    data: normal

  - name: ram
    tags: long
    shapes: RAM
    settings: {timeout: 2min}
