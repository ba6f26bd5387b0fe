# Which format for these weights? Put a model.safetensors beside this file.
settings: {time: 0, memory: false}  # accuracy only
benchmarks:
  - ops: quantize
    impls: numba
    data: {file: model.safetensors, tensors: ["*.weight", "!*Norm*"]}
    choose: {min_snr_db: 25}
    rows:
      - params: {format: [q8_0, q5_1, q5_0, q4_0, iq4_nl, q6_K, q4_K]}
      - {axes: 0, params: {format: int8, symmetric: true}}
      - params: {format: int4, group: 64}
      - params: {format: {"*attention*": q8_0, "*": q4_0}}
