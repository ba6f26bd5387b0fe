# One loop, compiled four ways: which wins, from what size, on how many threads, at what error?
benchmarks:
  - ops: root_sums.py:plain
    impls: [reference, root_sums.py:fastmath, root_sums.py:parallel, root_sums.py:both]
    threads: [1, all]
    shapes: {from: 1e2, to: 1e7, times: 10}
    dtypes: float64
    data: {dist: uniform, low: 0, high: 1}
