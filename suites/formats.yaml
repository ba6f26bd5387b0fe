# Which number format? How the schemes scale, what memory they take, and accuracy against speed.
name: formats
settings: {time: 60ms, precision: 3%}
defaults: {ops: quantize}
benchmarks:
  - name: scalability
    ops: [quantize, dequantize]
    shapes: [1e3, 1e4, 1e5, 1e6, 5e6]
    params: {format: [int8, uint8, int4], symmetric: [false, true]}

  - name: memory
    shapes: 1024x1024
    impls: numba
    rows:
      - params: {format: [int8, int4], group: [null, 32, 128]}
      - {axes: 0, params: {format: [int8, int4]}}
      - params: {format: [f16, q8_0, q4_0, q4_K]}

  - name: accuracy
    shapes: 512x2048
    impls: numba
    data: [normal, laplace, {dist: normal, outliers: 0.01%}]
    choose: {min_snr_db: 25}
    rows:
      - params: {format: [f16, q8_0, q6_K, q5_K, q5_0, q4_K, q4_0, iq4_xs, mxfp4, q3_K, q2_K]}
      - params: {format: [int8, int4], observer: [minmax, mse]}
      - {axes: 0, params: {format: int8}}
      - params: {format: int4, group: 64}
