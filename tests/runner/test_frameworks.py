"""The long form of an implementation, and torch and JAX on the CPU."""

import ast
import importlib.util
import shutil
import sys
import textwrap
from pathlib import Path

import pytest
from suite_tools import complaint, measure, one, plan, write

from qrun.runner import QrunError, backends, run

FEW = "settings: {iterations: 3, warmup: 0}\n"
CHECK = "settings: {time: 0}\n"
needs_both = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ["torch", "jax"])), reason="needs torch and JAX"
)


def run_all(code, benchmark, top=FEW):
    """Each public name in the code is an implementation, given as `make` if it is named make_..."""
    source = "import numpy as np\n" + textwrap.dedent(code)
    write("k.py", source)
    nodes = [n for n in ast.parse(source).body if isinstance(n, ast.FunctionDef | ast.Assign)]
    names = [getattr(node, "name", None) or node.targets[0].id for node in nodes]
    impls = [
        f"{{{name}: {{{'make' if name[:5] == 'make_' else 'call'}: k.py:{name}}}}}"
        for name in names
        if name[0] != "_"
    ]
    cases = measure(one(f"impls: [{', '.join(impls)}], {benchmark}", top)).cases
    return [{impl.label: impl for impl in case.impls} for case in cases]


def having(status, impls):
    return {label for label, impl in impls.items() if impl.status == status}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{a: {arrays: torch}}", "'a' needs either call or make"),
        ("{a: {call: k.py:f, make: k.py:f}}", "but not both"),
        ("{a: {call: k.py:f, array: torch}}", "did you mean 'arrays'"),
        ("{a: {call: k.py:f, arrays: tf}}", "choose from cupy, jax, numpy, torch"),
        ("{a: {call: k.py:f, params: {tyle: 2}}}", "did you mean 'tile'"),
        ("{a: {call: k.py:f, params: {tile: {from: 1, to: 2}}}}", "has one value"),
        ("{call: k.py:f, arrays: torch}", "under a label"),
    ],
)
def test_a_mistake_in_the_long_form_is_named(entry, message):
    write("k.py", "def f(x, tile=1): return x")
    assert message in complaint(one(f"ops: copy, shapes: 9, impls: [{entry}]"))


def test_an_implementations_own_params_override_the_cases():
    write("k.py", "def scale(x, by): return x * by")
    impls = "[{same: {call: k.py:scale}}, {other: {call: k.py:scale, params: {by: 3}}}]"
    benchmark = f"ops: k.py:scale, shapes: 9, params: {{by: [2, 3]}}, impls: {impls}"
    assert [row["status"] for row in measure(one(benchmark, CHECK)).rows()] == [
        "ok",
        "wrong",
        "ok",
        "ok",
    ]


def test_resuming_notices_a_change_in_a_file_that_own_params_name():
    write("k.py", "def same(x, table): return x")

    def fingerprint(table):
        impl = f"{{mine: {{call: k.py:same, params: {{table: {table}}}}}}}"
        return measure(one(f"ops: copy, shapes: 9, impls: [{impl}]", CHECK)).cases[0].fingerprint

    before = fingerprint(write("a.bin", "1"))
    assert fingerprint("a.bin") == before != fingerprint(write("a.bin", "22"))


def test_make_may_keep_any_input_but_the_first():
    (impls,) = run_all(
        """
        import time
        def _product(x, w): return x @ w
        def make_packed(x, w):
            packed = w.T.copy()
            w[:] = 0  # its own copy
            return lambda x, w: x @ packed.T
        def make_slowly(x, w):
            time.sleep(1.1)
            return lambda x, out: np.matmul(x, w, out=out)
        def make_the_answer(x, w):
            y = x @ w
            return lambda x, w: y.copy()
        def make_once(x, w, first=[]):
            first.append(w)
            return lambda x: x @ first[0]
        def make_a_memo(x, w):
            known = {}
            return lambda x: known.setdefault(x.tobytes(), x @ w)
        def make_nothing(x, w): return x @ w
        """,
        "ops: k.py:_product, shapes: 4x8/8x8",
        "settings: {iterations: 3, timeout: 1s}\n",
    )
    assert having("ok", impls) == {"make_packed", "make_slowly"}
    assert impls["make_the_answer"].reason.startswith("given another first input than make was")
    assert impls["make_once"].reason.startswith("made again from other values")
    assert "without the cache" in impls["make_a_memo"].reason
    assert "make must return a callable" in impls["make_nothing"].reason


def test_an_input_does_not_replace_what_make_bound_as_a_default():
    (impls,) = run_all(
        """
        def _product(x, w): return x @ w
        def make_packed(x, w): return lambda x, packed=w.T.copy(), bias=None: x @ packed.T
        def make_optional(x, w): return lambda x, w=None: x @ w
        """,
        "ops: k.py:_product, shapes: 4x8/8x8",
        CHECK,
    )
    assert having("ok", impls) == {"make_packed", "make_optional"}


def test_what_make_returns_is_diagnosed_and_gets_nan_only_in_its_first_input():
    (impls,) = run_all(
        """
        from numba import njit
        def _scaled(x, w): return np.where(np.isnan(x), 0, x) * w
        @njit(fastmath=True)
        def _fast(x, w): return np.where(np.isnan(x), 0, x) * w
        def make_guarded(x, w): return lambda x: _fast(np.nan_to_num(x), w)
        def make_careless(x, w): return lambda x: _fast(x, w)
        def make_looping(x, w): return lambda x: np.array([_scaled(*pair) for pair in zip(x, w)])
        """,
        "ops: k.py:_scaled, shapes: 99/99, dtypes: f64",
    )
    assert [impl.differs_on_nan for impl in impls.values()] == [False, True, False]
    assert impls["make_looping"].evidence.python_loop.turns >= 98


@needs_both
def test_arrays_are_inferred_where_that_is_sure():
    write(
        "k.py",
        """
        import functools, jax, numpy as np, torch
        from torch.nn.functional import relu
        def plain(x): ...
        def tensors(x: torch.Tensor, unknown: NotImported = 0): ...
        def arrays(x: "jax.Array"): ...
        def both(x: torch.Tensor, y: jax.Array = None): ...
        def either(x: np.ndarray | torch.Tensor): ...
        module, jitted, compiled = torch.nn.ReLU(), jax.jit(plain), torch.compile(plain, backend="eager")
        bound = functools.partial(jax.nn.relu)
        """,
    )
    of_torch, of_jax = ["tensors", "module", "compiled", "relu"], ["arrays", "jitted", "bound"]
    listed = ", ".join(f"k.py:{name}" for name in ["plain", "both", "either", *of_torch, *of_jax])
    (case,) = plan(one(f"ops: relu, shapes: 9, impls: [numpy, {listed}], inplace: true"))
    assert [impl.label for impl in case.impls if "jax arrays" in impl.skip] == of_jax
    (case,) = plan(one(f"ops: relu, shapes: 9, impls: [{listed}], gradients: true"))
    assert [impl.label for impl in case.runnable()] == of_torch + of_jax
    assert case.baseline == "tensors"


@needs_both
@pytest.mark.parametrize("reference", ["_numpy", "_torch", "_jax"])
def test_every_float_type_works_with_a_reference_in_any_library(reference):
    dtypes = ["float8_e4m3fn", "float8_e5m2", "bfloat16", "float16", "float32", "float64"]
    cases = run_all(
        """
        import jax, torch
        def _numpy(x): return (x.astype(np.float64) * 0.7).astype(x.dtype)
        def _torch(x: torch.Tensor): return (x.double() * 0.7).to(x.dtype)
        def _jax(x: jax.Array): return x * 0.7 if x.itemsize > 1 else (x.astype("f") * 0.7).astype(x.dtype)
        def in_torch(x: torch.Tensor): return _torch(x)
        in_jax = jax.jit(_jax)
        def off(x: torch.Tensor): return (x.double() * 1.2).to(x.dtype)
        """,
        f"ops: k.py:{reference}, shapes: 99, dtypes: {dtypes}",
        CHECK,
    )
    for impls in cases:
        assert [(i.status, i.lower_precision) for i in impls.values()] == [
            ("ok", ""),
            ("ok", ""),
            ("wrong", ""),
        ]
    assert cases[-1]["in_jax"].max_rel_error < 1e-15


@needs_both
def test_torch_and_jax_cannot_fool_the_check():
    (impls,) = run_all(
        """
        import jax, torch
        def _relu(x): return np.maximum(x, 0)
        _ONE = torch.ones(1, requires_grad=True)
        _double = jax.jit(jax.nn.relu, donate_argnums=0)
        def tracked(x: torch.Tensor): return x.relu() * _ONE
        def overwrites(x: torch.Tensor): return x.relu_()
        def scratch(x: torch.Tensor, kept={}): return torch.clamp_min(x, 0, out=kept.setdefault(0, x.clone()))
        def donates(x: jax.Array): return _double(x)
        jitted = jax.jit(jax.nn.relu)
        def skips_zeros(x: torch.Tensor): return torch.empty_like(x).masked_scatter_(x > 0, x[x > 0])
        def by_address(x: torch.Tensor, known={}): return known.setdefault(x.data_ptr(), x.relu()).clone()
        def by_content(x: torch.Tensor, known={}): return known.setdefault(x.sum().item(), x.relu())
        def by_identity(x: jax.Array, known={}): return known.setdefault(id(x), (x, jitted(x)))[1]
        def by_shape(x: jax.Array, known={}): return known.setdefault(x.shape, jitted(x)) + 0
        """,
        "ops: k.py:_relu, shapes: 5000",
    )
    assert having("ok", impls) == {"tracked", "overwrites", "scratch", "donates", "jitted"}
    assert len(having("wrong", impls)) == 5
    assert not any(impl.evidence for impl in impls.values())  # its remedies are NumPy's
    assert {label for label, impl in impls.items() if impl.overwrites_input} == {
        "overwrites",
        "donates",
    }
    assert 20_000 <= impls["jitted"].peak_memory_bytes < 30_000 < impls["tracked"].peak_memory_bytes
    assert impls["donates"].peak_memory_bytes is None  # JAX's allocator cannot be watched


@needs_both
def test_a_lookup_table_of_tensors_is_no_memo_and_jax_takes_no_other_layout():
    dense, strided = run_all(
        """
        import jax, torch
        _TABLE = torch.eye(9)
        def _nearest(x): return np.eye(9, dtype=x.dtype)[x.argmax()]
        def view(x: torch.Tensor): return _TABLE[int(x.argmax())]
        def in_jax(x: jax.Array): return jax.nn.one_hot(x.argmax(), 9)
        """,
        "ops: k.py:_nearest, shapes: 9, strides: [1, 2]",
        CHECK,
    )
    assert (having("ok", dense), having("skipped", strided)) == ({"view", "in_jax"}, {"in_jax"})


@needs_both
def test_compiling_is_outside_the_timeout_and_never_timed():
    (impls,) = run_all(
        """
        import logging, time
        import jax, torch
        logging.disable()  # torch's warnings are the only sign that it gave up
        def _double(x): return x * 2
        def _slowly(graph, inputs):
            time.sleep(4.1)
            return graph.forward
        def _traced_slowly(x):
            time.sleep(4.1)
            return x * 2
        def _broken(graph, inputs): raise ValueError
        _failing = torch.compile(lambda x: x + x, backend=_broken)
        compiled = torch.compile(_double, backend=_slowly)
        jitted = jax.jit(_traced_slowly)
        def each_time(x: jax.Array): return jax.jit(lambda x: x * 2)(x)
        def many_shapes(x: torch.Tensor):
            return [_sized(x[:size]) for size in [*range(2, 12), 99]][-1]
        _sized = torch.compile(lambda x: 2 * x, backend="eager", dynamic=False)
        def suppressed(x: torch.Tensor):
            with torch._dynamo.config.patch(suppress_errors=True): return _failing(x)
        """,
        "ops: k.py:_double, shapes: 99",
        "settings: {iterations: 3, timeout: 4s, memory: false}\n",
    )
    assert having("ok", impls) == {"compiled", "jitted"}
    for label in ("compiled", "jitted"):
        assert impls[label].compile_s > 4 > 1e-9 * max(r.maximum for r in impls[label].replicates)
    assert "keeps compiling" in impls["each_time"].reason
    assert "limit on recompiling" in impls["many_shapes"].reason
    assert "ran it uncompiled" in impls["suppressed"].reason


@needs_both
def test_each_shape_is_compiled_as_if_it_were_the_only_one():
    cases = run_all(
        """
        def _static(graph, inputs):
            assert len(inputs) == 1  # a dynamic length would be another
            return graph.forward
        def _double(x): return x * 2
        def make_compiled(x):
            import torch
            return torch.compile(_double, backend=_static)
        """,
        "ops: k.py:_double, shapes: {from: 2, to: 11}",
        "settings: {time: 0, memory: false}\n",
    )
    assert [having("ok", impls) for impls in cases] == [{"make_compiled"}] * 10
    assert cases[0]["make_compiled"].compile_s


@needs_both
def test_one_implementations_numbers_do_not_make_anothers_code_dynamic():
    write(
        "k.py",
        """
        import torch
        def _static(graph, inputs):
            assert len(inputs) == 1  # a dynamic tile would be another
            return graph.forward
        def negated(x): return -x
        @torch.compile(backend=_static)
        def tiled(x, tile): return x.view(-1, tile).neg().view(-1)
        """,
    )
    impls = ", ".join(f"{{by{n}: {{call: k.py:tiled, params: {{tile: {n}}}}}}}" for n in (2, 4))
    rows = measure(one(f"ops: k.py:negated, shapes: 16, impls: [{impls}]", CHECK)).rows()
    assert [row["status"] for row in rows] == ["ok", "ok"]


@needs_both
def test_a_global_setting_holds_only_for_the_implementation_that_set_it():
    first, second = run_all(
        """
        import torch
        setattr(torch.backends.cudnn, "benchmark", True)
        def _double(x): return x * 2
        def _expecting(precision, has_grad):
            def double(x: torch.Tensor):
                found = torch.get_float32_matmul_precision(), torch.is_grad_enabled(), torch.backends.cudnn.benchmark
                assert found == (precision, has_grad, True)
                assert torch.backends.cuda.flash_sdp_enabled() == (precision == "highest")
                return x * 2
            return double
        def make_rough(x):
            torch.set_float32_matmul_precision("high")
            torch.backends.cuda.enable_flash_sdp(False)
            return _expecting("high", True)
        def inference(x: torch.Tensor):
            torch.set_grad_enabled(False)
            return _expecting("highest", False)(x)
        def new_way(x: torch.Tensor):
            torch.backends.cuda.matmul.fp32_precision = "tf32"
            return x * 2
        usual = _expecting("highest", True)
        """,
        "ops: k.py:_double, shapes: [8, 9]",
    )
    assert (
        having("ok", first)
        == having("ok", second)
        == {"make_rough", "inference", "new_way", "usual"}
    )


GRADIENTS = """
    import jax, torch
    def _numpy(x, w): return np.maximum(x, 0) * w
    def _torch(x: torch.Tensor, w): return x.relu() * w
    def _jax(x: jax.Array, w): return jax.nn.relu(x) * w
    class _Layer(torch.nn.Module):
        def forward(self, x): return x.relu() * self.weight
    class _Product(torch.autograd.Function):
        def forward(context, x, w, fault):
            context.kept = x, w, fault
            return x * w
        def backward(context, y):
            x, w, fault = context.kept
            y = torch.ones_like(y) if fault == "ones" else y
            return y * w, (y * x).sum(0) * (1.2 if fault == "scale" else 1), None
    def custom(x: torch.Tensor, w): return _Product.apply(x.relu(), w, "")
    jitted = jax.jit(_jax)
    def eager(x: jax.Array, w): return _jax(x, w)
    def make_module(x: torch.Tensor, w):
        layer = _Layer()
        layer.weight = torch.nn.Parameter(w.clone())
        return layer
    def make_from_numpy(x, w): return make_module(x, torch.tensor(w.astype("d")).to(getattr(torch, w.dtype.name)))
    def scaled(x: torch.Tensor, w): return _Product.apply(x.relu(), w, "scale")
    def ignores_cotangent(x: torch.Tensor, w): return _Product.apply(x.relu(), w, "ones")
    def detached(x: torch.Tensor, w): return _torch(x, w).detach()
    def stopped(x: jax.Array, w): return _jax(x, jax.lax.stop_gradient(w))
    def make_frozen(x: torch.Tensor, w): return lambda x: _torch(x, w)
    def overwrites(x: torch.Tensor, w): return x.relu_() * w
    def make_ahead(x: jax.Array, w): return jitted.lower(x, w).compile()
    torch.set_grad_enabled(False)
    def in_numpy(x, w): return _numpy(x, w)
"""


@needs_both
@pytest.mark.parametrize("reference", ["_numpy", "_torch", "_jax"])
def test_a_right_forward_with_a_wrong_backward_is_wrong(reference):
    benchmark = (
        f"ops: k.py:{reference}, shapes: 40x50/50, gradients: true, dtypes: [f32, bf16, f64]"
    )
    for impls in run_all(GRADIENTS, benchmark, FEW if reference == "_numpy" else CHECK):
        assert having("ok", impls) == {
            "custom",
            "jitted",
            "eager",
            "make_module",
            "make_from_numpy",
        }
        assert having("wrong", impls) == {"scaled", "ignores_cotangent", "detached", "stopped"}
        assert having("skipped", impls) == {"make_frozen", "overwrites", "make_ahead", "in_numpy"}
        assert "the gradient of input 2" in impls["scaled"].reason


@needs_both
def test_finite_differences_allow_for_kinks_and_blame_no_one_for_a_rough_reference():
    code = """
        import torch
        def _largest(x): return x.max(-1)
        def _rounded(x): return x.astype(np.float32).astype(x.dtype).max(-1)
        def shared(x: torch.Tensor): return x.amax(-1)
        def first(x: torch.Tensor): return x.max(-1).values
    """
    benchmark = (
        "ops: [k.py:_largest, k.py:_rounded], shapes: 200x200, dtypes: bf16, gradients: true"
    )
    with_ties, rough = run_all(code, benchmark, CHECK)
    assert having("ok", with_ties) == having("skipped", rough) == {"shared", "first"}


@needs_both
@pytest.mark.parametrize("reference", ["_numpy", "_torch"])
def test_the_small_gradients_of_a_mean_loss_are_checked(reference):
    code = """
        import torch
        def _numpy(x, y): return np.mean((x - y) ** 2)
        def _torch(x: torch.Tensor, y): return (x - y).square().mean()
        def right(x: torch.Tensor, y): return _torch(x, y)
        def halved(x: torch.Tensor, y): return (right(x, y) + right(x, y).detach()) / 2
    """
    benchmark = f"ops: k.py:{reference}, shapes: 3e5/3e5, dtypes: [bf16, f32, f64], gradients: true"
    cases = run_all(code, benchmark, "settings: {time: 0, memory: false}\n")
    assert [having("ok", impls) for impls in cases] == [{"right"}] * 3
    assert [having("wrong", impls) for impls in cases[1:]] == [{"halved"}] * 2


@needs_both
def test_finite_differences_blame_no_one_for_a_gradient_that_is_nan_or_zero():
    code = """
        import torch
        def _root(x): return np.sqrt(np.maximum(x, 0) * np.where(x > 1, np.nan, 1))
        def root(x: torch.Tensor): return (x.relu() * torch.where(x > 1, torch.nan, 1)).sqrt()
    """
    with pytest.raises(QrunError, match="not smooth enough"):
        run_all(code, "ops: k.py:_root, shapes: 99, data: normal, gradients: true", CHECK)
    code = """
        import torch
        def _centred(x, shift): return (x + shift) - (x + shift).mean(-1, keepdims=True)
        def centred(x: torch.Tensor, shift): return (y := x + shift) - y.mean(-1, keepdim=True)
    """
    benchmark = "ops: k.py:_centred, shapes: 9x99/9x1, dtypes: [bf16, f32, f64], gradients: true"
    statuses = [impls["centred"].status for impls in run_all(code, benchmark, CHECK)]
    assert statuses[:2] == ["ok", "ok"] and statuses[2] in ("ok", "skipped")


@needs_both
def test_a_built_in_op_has_gradients_and_versions_are_recorded():
    impls = "[numpy, torch.nn.functional:silu, {in_jax: jax.nn:silu}]"
    results = measure(one(f"ops: silu, shapes: 99, impls: {impls}, gradients: true", FEW))
    assert [row["status"] for row in results.rows()] == ["skipped", "ok", "ok"]
    assert results.hosts[0].versions.keys() >= {"torch", "jax"}


@needs_both
@pytest.mark.skipif(not shutil.which("g++"), reason="torch.compile needs a C++ compiler")
def test_the_example_is_right_in_every_library():
    only = {"time": 0, "memory": False, "dims.M": 16, "gradients": True}
    rows = run("examples/frameworks", out=None, quiet=True, overrides=only).rows()
    assert [row["status"] for row in rows] == ["skipped", "ok", "ok", "ok", "ok"]
    assert [row["impl"] for row in rows if row["compile_s"]] == ["compiled", "jitted"]


def test_the_backends_need_neither_the_rest_of_qrun_nor_the_latest_python():
    allowed = {*sys.stdlib_module_names, "numpy"}
    for file in Path(backends.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(), feature_version=(3, 12))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                name = getattr(node, "module", None) or node.names[0].name
                assert name.startswith(backends.__name__) or name.partition(".")[0] in allowed, file


@needs_both
def test_implementations_that_share_a_function_each_pay_for_compiling_it():
    code = """
        import jax
        def _f(x): return x * x + 1
        def make_one(x: jax.Array): return jax.jit(_f)
        def make_two(x: jax.Array): return jax.jit(_f)
    """
    (impls,) = run_all(code, "ops: k.py:_f, shapes: 64", CHECK)
    assert having("ok", impls) == {"make_one", "make_two"}
    assert all(impl.compile_s for impl in impls.values())


@needs_both
def test_an_input_that_may_not_be_meant_for_an_optional_parameter_is_no_wrong_result():
    code = """
        def _f(x, w): return x * w
        def make_layer(x, w): return lambda x, state=None: x * w + (0 if state is None else state)
        def make_meant(x, w): return lambda x, w=None: x * w
        def make_bad(x, w): return lambda x: x * w + 1
    """
    (impls,) = run_all(code, "ops: k.py:_f, shapes: 8/8", CHECK)
    assert [impl.status for impl in impls.values()] == ["error", "ok", "wrong"]
    assert "input 2 as its optional state" in impls["make_layer"].reason


@needs_both
def test_rounding_in_narrow_types_is_not_wrong():
    code = """
        import torch
        def _f(a, b): return a @ b
        def rounded(a: torch.Tensor, b): return (a.float() @ b.float()).to(a.dtype)
        def off(a: torch.Tensor, b): return (1.5 * a.float() @ b.float()).to(a.dtype)
    """
    (impls,) = run_all(code, "ops: k.py:_f, shapes: 32x64/64x32, dtypes: float8_e4m3fn", CHECK)
    assert having("ok", impls) == {"rounded"}
    code = """
        import torch
        def _f(q: torch.Tensor, k, v): return torch.nn.functional.scaled_dot_product_attention(q, k, v)
        def plain(q: torch.Tensor, k, v): return (q @ k.mT / 8).softmax(-1) @ v
        def off(q: torch.Tensor, k, v): return plain(q, k + (k - k.detach()) / 16, v)
    """
    suite = "ops: k.py:_f, shapes: 1x2x128x64, dtypes: bfloat16, gradients: true"
    (impls,) = run_all(code, suite, CHECK)
    assert (having("ok", impls), having("wrong", impls)) == ({"plain"}, {"off"})
