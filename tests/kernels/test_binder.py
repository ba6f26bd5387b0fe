"""A call gives the same whether compiled code or Python binds its arguments."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
from kernel_checks import function_of

from qrun import kernels as k

X = np.linspace(-2, 2, 64, dtype=np.float32).reshape(2, 32)
ORDINARY = {
    "positional out": lambda: k.add(X, X, np.empty_like(X)),
    "named out": lambda: k.exp(X, out=np.empty_like(X)),
    "no out": lambda: k.exp(X, out=None),
    "NumPy scalars": lambda: k.fuse_mul_add3(X, np.float32(2), np.float64(0.1)),
    "a whole parameter": lambda: k.leaky_relu(X, slope=2),
    "parameters out of order": lambda: k.qabs(X.astype(np.int8), scale_out=0.5, scale_in=3.0),
    "named inputs": lambda: k.var(ddof=1, keepdims=True, axis=(1,), x=X),
    "defaults between": lambda: k.layer_norm(X, bias=X[0], eps=0.5),
    "scales": lambda: k.matmul(X, X.T, np.ones((2, 2), np.float32), beta=2, alpha=-1.0),
    "a positional axis": lambda: k.gather(X, np.array([3, 1]), 1),
    "a format": lambda: k.dequantize(k.quantize(X, "q4_0"), format="q4_0"),
}


def python_modules_run_by(call):
    names = []
    sys.setprofile(
        lambda frame, event, _: event == "call" and names.append(frame.f_globals["__name__"])
    )
    try:
        return call(), names
    finally:
        sys.setprofile(None)


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_call_runs_no_python_and_agrees_with_it(name, monkeypatch):
    call = ORDINARY[name]
    call()
    compiled, names = python_modules_run_by(call)
    assert not [name for name in names if name.startswith("qrun")]
    for op in k.OPS.values():
        if inspect.isbuiltin(function_of(op)):
            monkeypatch.setattr(k, op.name, getattr(k, op.name).__self__.in_python)
    np.testing.assert_array_equal(compiled, call(), strict=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda: k.add(X, [1.0]),
        lambda: k.copy(X.astype(">f4")),
        lambda: k.quantize(X[::-1], "q4_0"),
        lambda: k.quantize(X, "int8"),
        lambda: k.matvec(k.quantize(X, "q4_0"), X[0], "q4_0"),
    ],
    ids=["a list", "swapped bytes", "strided blocks", "an affine scheme", "matvec"],
)
def test_other_calls_go_through_python(call):
    call()
    assert any(name.startswith("qrun") for name in python_modules_run_by(call)[1])


def test_each_loop_shape_works_without_the_binder():
    """With `builtin` returning the plain Python function, as it does on another interpreter."""
    program = """
import inspect, sys, numpy as np
from unittest import mock
with mock.patch("sysconfig.get_config_var", lambda name: name == "Py_DEBUG"):
    from qrun import kernels as k
from qrun.kernels.ops.catalogue import kernel_call
rng = np.random.default_rng(0)
for op in k.OPS.values():
    assert inspect.isfunction(getattr(k, op.name))
for name in "add leaky_relu var softmax layer_norm matmul gather permute dequantize matvec".split():
    params = k.OPS[name].checked_params({"format": "q4_0"} if "format" in k.OPS[name].params else {})
    op = k.OPS[name].variant(params)
    x, y = rng.random((2, 32, 32), np.float32)
    second = {"gather": np.arange(5), "matvec": y[0]}.get(name, y)
    inputs = op.prepare([x, second, y][: op.inputs], params)
    result = kernel_call(op, inputs, None, params)()
    np.testing.assert_allclose(result, op.oracle(inputs, params).values, 1e-5, 1e-5)
assert "qrun.kernels.runtime.native.binder" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: k.exp(x=X), TypeError),
        (lambda: k.exp(X, X.copy(), out=X.copy()), TypeError),
        (lambda: k.leaky_relu(X, slope=True), TypeError),
        (lambda: k.leaky_relu(X, slope=10**400), OverflowError),
        (lambda: k.sum(X, 0, None), TypeError),
        (lambda: k.sum(X, 0, axis=0), TypeError),
        (lambda: k.sum(X, keepdims=X), ValueError),
        (lambda: k.sum(), TypeError),
        (lambda: k.layer_norm(X, eps=0), ValueError),
        (lambda: k.layer_norm(X, eps=float("nan")), ValueError),
        (lambda: k.quantize(X, ["q4_0"]), TypeError),
        (lambda: k.quantize(X, "q4_0", symmetric=True), TypeError),
    ],
)
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_bad_call_is_refused_after_good_ones(call, error):
    k.exp(X), k.leaky_relu(X), k.sum(X), k.sum(X, 0), k.layer_norm(X), k.quantize(X, "q4_0")
    with pytest.raises(error):
        call()


def test_names_that_are_made_at_run_time_bind_too():
    k.sum(X, axis=1)
    assert k.sum(X, **{"".join(["ax", "is"]): 1}).shape == (2,)


def test_calls_leave_reference_counts_as_they_were():
    scalar, out, wrong = np.float32(3), np.empty_like(X), np.empty(5, np.float32)

    def use():
        k.add(X, scalar, out), k.add(X, X), k.sum(X), k.mul(scalar, scalar)
        with pytest.raises(ValueError, match="do not fit"):
            k.add(X, scalar, wrong)

    use()
    watched = X, scalar, out, wrong, X.dtype
    before = list(map(sys.getrefcount, watched))
    for _ in range(50):
        use()
    assert list(map(sys.getrefcount, watched)) == before


@pytest.mark.parametrize("name", k.OPS)
def test_every_function_describes_itself_and_pickles(name):
    function = getattr(k, name)
    assert (function.__name__, function.__doc__) == (name, k.OPS[name].summary)
    assert len(inspect.signature(function).parameters) > k.OPS[name].inputs
    assert pickle.loads(pickle.dumps(function)) is function


def test_permute_keeps_an_array_without_axes_an_array():
    assert [type(k.permute(np.array(1.0))) for _ in range(2)] == [np.ndarray] * 2
