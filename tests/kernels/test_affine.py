"""Observers and affine schemes. test_targets.py repeats this for other CPUs."""

import ml_dtypes
import numpy as np
import pytest

from qrun import kernels as k
from qrun.kernels.quant.affine import reference
from qrun.kernels.quant.affine.observers import OBSERVERS
from qrun.kernels.quant.affine.targets import TARGETS

every_observer = pytest.mark.parametrize("name", OBSERVERS)


def normal(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def fed(observer, *batches):
    for batch in batches:
        observer.update(batch)
    return observer


def error(x, format, **options):
    return k.accuracy(x, k.dequantize(k.quantize(x, format, **options))).mse


@every_observer
@pytest.mark.parametrize("size", [1, 7, 1000, 70_001])
def test_an_observer_finds_what_its_reference_does(name, size):
    x = normal(size) * 3 + 1
    for target in TARGETS.values():
        for symmetric in (False, True):
            scale, zero = fed(OBSERVERS[name](), x).qparams(target.name, symmetric)
            wanted = reference.qparams([x[None]], name, target, symmetric)
            assert (scale, zero) == (pytest.approx(wanted[0].item(), rel=1e-5), wanted[1].item())


def test_known_qparams():
    observer = fed(k.MinMaxObserver(), np.float32([-1, 0.5]), np.float32([4.1]))
    assert observer.qparams("uint8") == (pytest.approx(0.02), 50)
    assert observer.qparams("int4") == (pytest.approx(0.34), -5)
    assert observer.qparams("int8", symmetric=True) == (pytest.approx(4.1 / 127), 0)
    assert fed(k.MinMaxObserver(), np.float32([2, 2.55])).qparams("uint8") == (
        pytest.approx(0.01),
        0,
    )
    moving = fed(k.MovingAverageObserver(), np.float32([-1, 1]), np.float32([-101, 201]))
    assert moving.statistics() == pytest.approx({"min": -2, "max": 3, "range": 5, "batches": 2})


@every_observer
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_non_finite_batch_raises_and_changes_nothing(name, bad):
    observer = fed(OBSERVERS[name](), normal(100))
    before = observer.statistics(), observer.qparams()
    for place in (0, 200_000, -1):
        x = 9 * normal(400_003)
        x[place] = bad
        with pytest.raises(ValueError, match="NaN or infinity"):
            observer.update(x)
    assert (observer.statistics(), observer.qparams()) == before


@every_observer
def test_awkward_batches_give_a_finite_positive_scale_and_reset_forgets_them(name):
    observer = OBSERVERS[name]()
    fresh = observer.statistics(), observer.qparams()
    for batch in ([], [0, 0], [1e-45], [3.4], [3.4e38], [-3.4e38]):
        observer.update(np.float32(batch))
        scale, zero = observer.qparams()
        assert 0 < scale < np.inf
        assert -128 <= zero <= 127
    assert observer.statistics()["batches"] == 6
    with pytest.raises(ValueError, match="unsupported target type 'int3'"):
        observer.qparams("int3")
    observer.reset()
    assert (observer.statistics(), observer.qparams()) == fresh


def test_a_histogram_counts_every_value_as_its_range_grows_on_any_threads():
    batches = [normal(300_000, n) * 10**n for n in range(4)]
    found = []
    for count in (1, 2):
        with k.threads(count):
            found.append(fed(k.HistogramObserver(), *batches).statistics())
    assert found[0] == found[1]
    assert (found[0]["total"], found[0]["bins"]) == (1_200_000, 256)


def test_percentile_holds_few_values_and_favours_no_batch():
    batches = [normal(60_000, n) + n for n in range(10)]
    ordered = np.sort(np.concatenate(batches))
    for p, tolerance in ((99.99, 1e-6), (80, 0.02)):
        for order in (batches, batches[::-1]):
            observer = fed(k.PercentileObserver(p=p), *order)
            low, high = min(0, ordered[round(6000 * (100 - p))]), ordered[int(6000 * p)]
            assert observer.qparams()[0] == pytest.approx(
                (high - low) / 255, rel=max(tolerance, 2e-3)
            )
            assert observer.statistics()["held"] <= 100_000


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_channels_in_any_layout(axis, dtype):
    whole = normal((9, 35, 70)).astype(dtype)
    for x in (whole, np.asfortranarray(whole), whole[::2, ::-1, 1::3]):
        rows = reference.by_channel(x.astype(np.float32), axis)
        found = fed(k.MinMaxObserver(axis), x).statistics()
        np.testing.assert_array_equal([found["min"], found["max"]], [rows.min(1), rows.max(1)])


@pytest.mark.parametrize("format", TARGETS)
@pytest.mark.parametrize("symmetric", [False, True])
def test_codes_and_values_are_the_references(format, symmetric):
    schemes = [
        ((1,), {}),
        ((5, 33), {}),
        ((33, 7), {"axis": 0}),
        ((4, 5, 67), {"axis": -1}),
        ((3, 96), {"group": 32}),
        ((0, 4), {}),
    ]
    for shape, options in schemes:
        for x in (normal(shape), np.asfortranarray(normal(shape)), np.zeros(shape, np.float32)):
            ours, wanted = (
                own.quantize(x, format, symmetric=symmetric, **options) for own in (k, reference)
            )
            for part in range(3):
                np.testing.assert_array_equal(ours[part], wanted[part])
            np.testing.assert_array_equal(k.dequantize(ours), reference.dequantize(wanted))
            assert (np.abs(k.dequantize(ours) - x) <= 0.51 * ours.scales.max(initial=0)).all()


def test_ties_round_to_even_and_int4_packs_the_low_nibble_first():
    x = np.float32([0.5, 1.5, 2.5, -0.5, 900, -900, 0.49999997])
    assert k.quantize(x, "int8", scale=1).codes.tolist() == [0, 2, 2, 0, 127, -128, 0]
    assert k.quantize(x, "int4", scale=1).codes.tolist() == [0x20, 0x02, 0x87, 0x00]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"group": 5}, "not whole groups of 5"),
        ({"group": 4, "axis": 0}, "not both"),
        ({"axis": 0, "observer": "mse"}, "one range"),
        ({"observer": "best"}, "unknown observer"),
        ({"observer": k.MinMaxObserver()}, "has seen nothing"),
        ({"scale": 0}, "positive"),
        ({"scale": 1, "zero_point": 200}, "that int8 holds"),
        ({"out": np.empty(3, np.int8)}, "out must be"),
    ],
)
def test_a_bad_scheme_is_a_clear_error(options, cause):
    with pytest.raises(ValueError, match=cause):
        k.quantize(normal((2, 8)), "int8", **options)


def test_with_outliers_mse_beats_minmax_at_int4():
    x = normal(200_000)
    x[::20_000] *= 60
    assert error(x, "int4", observer="mse") < error(x, "int4") / 2


def test_outliers_are_removed_in_order():
    kept, removed = k.remove_outliers(np.float32([3, 100, 1, 2, 4, -50, 2, 3]), 1.5)
    assert (kept.tolist(), removed) == ([3, 1, 2, 4, 2, 3], 2)
    assert k.remove_outliers(np.float32([1] * 7 + [99]), 1.5)[1] == 0


def test_accuracy_figures():
    found = k.accuracy(np.float32([3, 4]), np.float32([3, 3]))
    assert found[:5] == pytest.approx(
        (0.5, 10 * np.log10(32), 10 * np.log10(25), 21 / (5 * 18**0.5), 1)
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["MinMax", "MovingAverage"])
def test_qparams_and_codes_are_torchs(name):
    torch = pytest.importorskip("torch")
    theirs = getattr(torch.ao.quantization, f"{name}{'MinMax' * (name != 'MinMax')}Observer")
    for seed in range(20):
        batches = [normal(5000, seed + n) * (seed + 1) + seed % 5 for n in range(3)]
        peer = theirs(dtype=torch.qint8)
        for batch in batches:
            peer(torch.from_numpy(batch))
        scale, zero = fed(getattr(k, f"{name}Observer")(), *batches).qparams("int8")
        assert (scale, zero) == tuple(value.item() for value in peer.calculate_qparams())
        codes = torch.quantize_per_tensor(
            torch.from_numpy(batches[0]), scale, zero, torch.qint8
        ).int_repr()
        np.testing.assert_array_equal(
            k.quantize(batches[0], "int8", scale=scale, zero_point=zero).codes, codes
        )
