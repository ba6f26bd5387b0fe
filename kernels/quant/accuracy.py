"""How far values are from the originals that they stand for."""

from typing import Any, NamedTuple

import numpy as np

from qrun.kernels.core.dtypes import FLOAT64

CHUNK = 2**13  # keeps the float64 copies in the cache


class Accuracy(NamedTuple):
    mse: float
    psnr_db: float
    snr_db: float
    cosine: float
    max_abs_error: float
    mean_square: float  # of the original


def accuracy(original: Any, decoded: Any) -> Accuracy:
    """Summed in float64. Without any error, PSNR and SNR are infinite."""
    if np.shape(original) != np.shape(decoded):
        raise ValueError(f"accuracy: shapes {np.shape(original)} and {np.shape(decoded)} differ")
    original, decoded = np.ravel(original), np.ravel(decoded)
    sums, peaks = np.zeros(4), np.zeros(2)
    with np.errstate(all="ignore"):
        for start in range(0, original.size, CHUNK):
            x, y = (values[start : start + CHUNK].astype(FLOAT64) for values in (original, decoded))
            error = y - x
            sums += x @ x, error @ error, x @ y, y @ y
            peaks = np.maximum(peaks, (np.abs(x, out=x).max(), np.abs(error, out=error).max()))
        (signal, noise, product, size), (peak, worst) = sums / max(original.size, 1), peaks
        psnr, snr = (
            10 * np.log10(power / noise) if noise else np.inf for power in (peak**2, signal)
        )
        cosine = np.clip(product / np.sqrt(signal * size), -1, 1)
    return Accuracy(*map(float, (noise, psnr, snr, cosine, worst, signal)))
