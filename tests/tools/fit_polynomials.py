"""Print kernels/vector/coefficients.py: near-minimax fits by Lawson's reweighted least squares."""

import mpmath as mp
import numpy as np

mp.mp.dps = 60
HALF_LN2 = mp.log(2) / 2 * mp.mpf("1.001")
LARGEST_Z = (3 - 2 * mp.sqrt(2)) ** 2 * mp.mpf("1.001")


def fit(function, weight, low, high, terms):
    """Coefficients, lowest power first, that minimise max |weight * (polynomial - function)|."""
    count = 6 * terms
    nodes = [low + (high - low) * (1 - mp.cospi((i + 0.5) / count)) / 2 for i in range(count)]
    rows = [[weight(x) * x**power for power in range(terms)] for x in nodes]
    wanted = [weight(x) * function(x) for x in nodes]
    emphasis = [mp.mpf(1)] * count
    for _ in range(12):
        scaled = [[e * entry for entry in row] for e, row in zip(emphasis, rows, strict=True)]
        targets = [e * value for e, value in zip(emphasis, wanted, strict=True)]
        solution = mp.qr_solve(mp.matrix(scaled), mp.matrix(targets))[0]
        errors = [abs(error) for error in mp.matrix(rows) * solution - mp.matrix(wanted)]
        emphasis = [
            e * mp.sqrt(error / max(errors)) for e, error in zip(emphasis, errors, strict=True)
        ]
    return list(solution)


def expm1_tail(terms):
    return fit(lambda r: (mp.expm1(r) - r) / r**2, lambda r: r, -HALF_LN2, HALF_LN2, terms)


def atanh_tail(terms):
    def tail(z):
        return mp.fsum(2 * z**n / (2 * n + 3) for n in range(40))

    return fit(tail, lambda z: z, 0, LARGEST_Z, terms)


def log1p_tail(terms, reach):
    return fit(lambda r: (mp.log1p(r) - r + r**2 / 2) / r**3, lambda r: r**2, -reach, reach, terms)


def log_erfc(terms, limit):
    def weight(a):
        return a * mp.erfc(a) / mp.erf(a) * (1 + a)

    return fit(lambda a: -mp.log(mp.erfc(a)) / a - 1, weight, 0, limit, terms)


TABLES = [
    ("EXPM1", "exp(r) = 1 + r + r^2 P(r) for |r| <= ln(2)/2", expm1_tail, (5,), (10,)),
    ("LOG", "2 atanh(s) = 2s + s^3 P(s^2) for |s| <= 3 - 2 sqrt(2)", atanh_tail, (3,), (7,)),
    ("LOG1P", "log(1 + r) = r - r^2/2 + r^3 P(r) for small r", log1p_tail, (4, 0.026), (10, 0.055)),
    ("ERFC", "erfc(a) = exp(-a - a P(a)) up to 4 (float32) or 6", log_erfc, (8, 4), (21, 6)),
]

if __name__ == "__main__":
    print(
        '"""Polynomials by item size, lowest power first, from tests/tools/fit_polynomials.py."""'
    )
    for name, meaning, make, single, double in TABLES:
        print(f"\n# {meaning}\n{name} = {{")
        for dtype, arguments in ((np.float32, single), (np.float64, double)):
            values = ", ".join(str(dtype(float(c))) for c in make(*arguments))
            print(f"    {np.dtype(dtype).itemsize}: ({values}),")
        print("}")
