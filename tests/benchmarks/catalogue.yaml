# Every array op in every dtype, on each kind of input. A benchmark is a kind; see performance.py.
defaults:
  impls: [numba, numpy, torch]
  dtypes: [int8, uint8, int16, int32, int64, float16, bfloat16, float32, float64]
  threads: [1, 2]
  expect: {min_speedup: 0.9, over: peers}
  settings: {memory: false, time: 12ms, precision: 5%}
benchmarks:
  - name: tiny
    rows:
      - ops: &maps [copy, neg, abs, relu, leaky_relu, h_swish, sqrt, add, sub, mul, div, minimum, maximum,
                    exp, log, tanh, fast_tanh, sigmoid, erf, gelu, silu, pow,
                    fuse_add_relu, fuse_add_sigmoid, fuse_add_tanh, fuse_mul_add3]
        shapes: 13
      - {ops: &codes [qrelu, qabs, qadd], dtypes: &qints [qint8, qint32], shapes: 13}
      - {ops: &folds [sum, mean, prod, min, max, argmin, argmax, var, std, norm1, norm2], shapes: 13}
      - {ops: [softmax, permute, matmul], shapes: 5x5}
      - {ops: layer_norm, shapes: 5x5/5/5}
      - {ops: gather, shapes: 5x5/3}
  - name: prime
    rows:
      - {ops: *maps, shapes: 40009}
      - {ops: *codes, dtypes: *qints, shapes: 40009}
      - {ops: *folds, shapes: 211x193, axes: [0, 1]}
      - {ops: softmax, shapes: 211x193, axes: [0, 1]}
      - {ops: layer_norm, shapes: 211x193/193/193}
      - {ops: gather, shapes: 211x193/197, axes: [0, 1]}
      - {ops: permute, shapes: 211x193}
      - {ops: matmul, shapes: 211x193/193x197}
  - name: huge
    rows:
      - {ops: *maps, shapes: 5000011}
      - {ops: *codes, dtypes: *qints, shapes: 5000011}
      - {ops: *folds, shapes: 2503x3001, axes: [0, 1]}
      - {ops: [softmax, permute], shapes: 2503x3001}
      - {ops: layer_norm, shapes: 2503x3001/3001/3001}
      - {ops: gather, shapes: 2503x3001/2003}
      - {ops: matmul, shapes: 769x701/701x743, dtypes: [int8, float32, float64]}
  - name: skinny
    rows:
      - {ops: *maps, shapes: 6007x3, orders: F/C}
      - {ops: *folds, shapes: 6007x3, axes: [0, 1]}
      - {ops: softmax, shapes: 6007x3, axes: [0, 1]}
      - {ops: layer_norm, shapes: 6007x3/3/3}
      - {ops: gather, shapes: 6007x3/5003}
      - {ops: permute, shapes: [6007x3, 3x6007]}
      - {ops: matmul, shapes: [6007x3/3x5, 3x6007/6007x5, 601/601x607, 607x601/601]}
  - name: strided
    strides: 3
    rows: &usual
      - {ops: *maps, shapes: 20983}
      - {ops: *codes, dtypes: *qints, shapes: 20983}
      - {ops: *folds, shapes: 53x397, axes: [0, 1]}
      - {ops: softmax, shapes: 53x397, axes: [0, 1]}
      - {ops: permute, shapes: 53x397}
      - {ops: layer_norm, shapes: 53x397/397/397}
      - {ops: gather, shapes: 53x397/59}
      - {ops: matmul, shapes: 97x97}
  - {name: reversed, strides: -1, rows: *usual}
  - {name: misaligned, offsets: 24, rows: *usual}
  - name: broadcast
    ops: [add, sub, mul, div, minimum, maximum, pow, fuse_add_relu, fuse_add_sigmoid, fuse_add_tanh]
    shapes: [307x67/67, 307x67/307x1, 20983/scalar]
  - name: special values
    dtypes: [float16, bfloat16, float32, float64]
    data: {dist: normal, nan: 0.02, inf: 0.02, zero: 0.05, subnormal: 0.05}
    rows: *usual
