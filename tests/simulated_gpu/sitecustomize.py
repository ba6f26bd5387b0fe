"""With this folder on PYTHONPATH, each worker has the simulated card in place of a real one."""

import sys

if "qrun.runner.worker" in sys.orig_argv:
    from simulated_card import CARD

    from qrun.runner.backends import cuda

    cuda.open_gpu = lambda: CARD
