from qrun.kernels.call import Call

__all__ = ["Call"]
