# Calibration observers beside torch's: what they cost, and the error that their ranges leave.
name: observers
settings: {time: 100ms}
defaults:
  ops: observe
  params: {observer: [minmax, moving_average, histogram, percentile, mse]}
benchmarks:
  - name: update
    shapes: {from: 1e4, to: 1e7, times: 10}

  - name: qparams
    shapes: [1e4, 1e6]
    params: {phase: qparams}

  - name: batches
    shapes: 1e6
    params: {batches: [1, 16, 256]}

  - name: channels
    shapes: 1024x1024
    axes: [0, 1]
    params: {observer: [minmax, moving_average]}

  - name: accuracy
    shapes: 1e6
    data: [normal, laplace, {dist: normal, outliers: 0.01%}]
    params: {observer: [minmax, histogram, percentile, mse], target: [int8, int4]}
    impls: numba
    settings: {time: 0}
