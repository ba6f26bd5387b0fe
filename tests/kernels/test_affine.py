"""Observers and affine schemes. test_targets.py repeats this for other CPUs."""

import warnings

import ml_dtypes
import numpy as np
import pytest

from qrun import kernels as k
from qrun.kernels.quant.affine import reference
from qrun.kernels.quant.affine.observers import OBSERVERS
from qrun.kernels.quant.affine.targets import TARGETS

every_observer = pytest.mark.parametrize("name", OBSERVERS)
# Suites judge by the reference, so it is held to the same outside standards as the kernels.
ours_and_the_reference = pytest.mark.parametrize("library", [k, reference], ids=["k", "reference"])
CODES = {"int8": (-128, 127), "uint8": (0, 255), "int4": (-8, 7)}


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
    for index in (0, 200_000, -1):
        x = 9 * normal(400_003)
        x[index] = bad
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
                by.quantize(x, format, symmetric=symmetric, **options) for by in (k, reference)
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


@pytest.fixture
def torch():
    with warnings.catch_warnings(action="ignore"):
        yield pytest.importorskip("torch")


@pytest.mark.parametrize("name", ["MinMax", "MovingAverage"])
@pytest.mark.parametrize("format", TARGETS)
def test_qparams_and_codes_are_torchs(torch, name, format):
    theirs = getattr(torch.ao.quantization, f"{name}{'MinMax' * (name != 'MinMax')}Observer")
    dtype, (low, high) = torch.quint8 if format == "uint8" else torch.qint8, CODES[format]
    for seed in range(20):
        batches = [normal(5000, seed + n) * (seed + 1) + seed % 5 for n in range(3)]
        peer = theirs(dtype=dtype, quant_min=low, quant_max=high)
        for batch in batches:
            peer(torch.from_numpy(batch))
        scale, zero = fed(getattr(k, f"{name}Observer")(), *batches).qparams(format)
        assert (scale, zero) == tuple(value.item() for value in peer.calculate_qparams())
        ours = k.quantize(batches[0], format, scale=scale, zero_point=zero)
        x = torch.from_numpy(batches[0])
        wanted = torch.fake_quantize_per_tensor_affine(x, scale, zero, low, high)
        np.testing.assert_array_equal(k.dequantize(ours), wanted)
        if format != "int4":
            codes = torch.quantize_per_tensor(x, scale, zero, dtype).int_repr()
            np.testing.assert_array_equal(ours.codes, codes)


@ours_and_the_reference
@pytest.mark.parametrize("format", TARGETS)
@pytest.mark.parametrize("options", [{"axis": 0}, {"axis": 1}, {"axis": -1}, {"group": 8}], ids=str)
def test_channels_and_groups_are_torchs(torch, library, format, options):
    x, (low, high) = normal((5, 7, 24)) * 3 + 1, CODES[format]
    ours = library.quantize(x, format, **options)
    values = torch.from_numpy(x.reshape(-1, 8) if "group" in options else x)
    axis = options.get("axis", 0) % values.ndim
    peer = torch.ao.quantization.PerChannelMinMaxObserver(
        axis, torch.quint8 if format == "uint8" else torch.qint8, quant_min=low, quant_max=high
    )
    peer(values)
    scales, zeros = peer.calculate_qparams()
    np.testing.assert_array_equal(ours.scales.ravel(), scales)
    np.testing.assert_array_equal(ours.zero_points.ravel(), zeros)
    wanted = torch.fake_quantize_per_channel_affine(values, scales, zeros.int(), axis, low, high)
    np.testing.assert_array_equal(library.dequantize(ours), wanted.reshape(x.shape))


@ours_and_the_reference
def test_mse_finds_torchs_range_or_one_with_less_error(torch, library):
    agreements = 0
    for seed in range(6):
        x = normal(100_000, seed) + seed / 4
        peer = torch.ao.quantization.HistogramObserver(dtype=torch.quint8)
        peer(torch.from_numpy(x))
        scale, zero = (value.item() for value in peer.calculate_qparams())
        assert scale < 0.99 * np.ptp(x) / 255, "the search should have something to do"
        ours = library.quantize(x, "uint8", observer="mse")
        if (ours.scales, ours.zero_points) == (pytest.approx(scale, rel=1e-5), zero):
            agreements += 1
        else:
            theirs = error(x, "uint8", scale=scale, zero_point=zero)
            assert k.accuracy(x, library.dequantize(ours)).mse < theirs
    assert agreements >= 3


@ours_and_the_reference
@pytest.mark.parametrize(
    ("format", "scale", "zero", "codes"),
    [
        ("int8", 7 / 127, 0, [-127, 0, 18, 54]),
        ("uint8", 7 / 127, 128, [1, 128, 146, 182]),
        ("int4", 1, 0, [0x09, 0x31]),
    ],
)
def test_a_symmetric_scheme_gives_the_peak_the_highest_code(library, format, scale, zero, codes):
    """PyTorch divides by 127.5 instead, so these were worked out by hand."""
    found = library.quantize(np.float32([-7, 0, 1, 3]), format, symmetric=True)
    assert (found.scales, found.zero_points) == (np.float32(scale), zero)
    assert found.codes.tolist() == codes


@ours_and_the_reference
@pytest.mark.parametrize(("size", "budget"), [(1000, 10), (1001, 5), (10_000, 50), (10_001, 10)])
def test_a_histogram_drops_a_tail_only_within_its_budget(library, size, budget):
    """The 256 bins are one wide. The low tail just fits the budget, and the high one just fails."""
    x = np.resize(np.float32([-20.5, 30.5]), size)
    x[:budget], x[-budget - 1 :] = -128, 128
    found = library.quantize(x, "uint8", observer="histogram")
    assert found.scales == pytest.approx((128 + 21) / 255)


@pytest.mark.parametrize(
    ("size", "p", "low", "high"), [(10_000, 99.9, 10, 9990), (999, 90, 99, 899), (50, 100, 0, 49)]
)
def test_percentiles_are_the_values_at_their_ranks(size, p, low, high):
    x = np.random.default_rng(0).permutation(size).astype(np.float32) - size // 2
    wanted = pytest.approx((high - low) / 255)
    assert fed(k.PercentileObserver(p), x).qparams("uint8")[0] == wanted
    assert reference.qparams([x[None]], "percentile", TARGETS["uint8"], False, p=p)[0] == wanted
