"""The dnnl target, on oneDNN itself."""

import contextlib
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import rabbet
from devtool.shell import PYTHON_ENV, RABBET
from dnnl_support import DNNL, MODULE, left_to_host, needs_dnnl, profiled_parts
from support import assert_close, check, compile_model, f32, i64, make_model, rand, rng
from zoo.reference import reference

pytestmark = needs_dnnl

CONV = "c = Conv<pads=[1,1,1,1]>(x, w)\n"

RESIDUAL_BLOCK = """
    a = Conv<pads=[1,1,1,1]>(x, w1, b1)  r = Relu(a)  p = MaxPool<kernel_shape=[2,2]>(r)
    c = Conv<pads=[1,1,1,1]>(p, w2, b2)  k = Clip(c, zero, six)
    d = Conv(k, w3, b2)  s = Add(d, p)  t = Relu(s)
    g = GlobalAveragePool(t)  f = Flatten(g)  y = Gemm<transB=1>(f, w4, b4)"""

ATTENTION = """
    q = MatMul(x, w)  t = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, t)  d = Mul(s, scale)
    m = Add(d, mask)  p = Softmax(m)  y = MatMul(p, k)"""


@pytest.fixture(params=["ALL", "AVX"])
def any_instruction_set(request, monkeypatch):
    """oneDNN has other kernels, and blocked layouts, for older CPUs."""
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", request.param)


def check_dnnl(body, inputs, weights=None, *, flags=(), host=(), **options):
    """Checks the results, and that oneDNN runs all but the nodes in `host`."""
    artifact = check(body, inputs, weights, flags=[*DNNL, *flags], **options)
    assert set(left_to_host(artifact)) == set(host)
    return artifact


def after_conv(body, weights=None, inputs=None, **options):
    inputs = {"x": rand(1, 3, 6, 8), **(inputs or {})}
    return check_dnnl(CONV + body, inputs, {"w": rand(4, 3, 3, 3), **(weights or {})}, **options)


def residual_block():
    weights = {"w1": rand(19, 3, 3, 3), "w2": rand(19, 19, 3, 3), "w3": rand(19, 19, 1, 1)}
    weights |= {"b1": rand(19), "b2": rand(19), "w4": rand(5, 19), "b4": rand(5)}
    weights |= {"zero": f32(0), "six": f32(6)}
    shapes = {"x": ["batch", 3, "height", "width"]}
    return make_model(RESIDUAL_BLOCK, {"x": rand(1, 3, 4, 4)}, weights, shapes=shapes)


def test_a_host_op_between_two_of_its_own():
    after_conv("s = Sin(c)  y = Add(c, s)", host=["Sin_s", "Add_y"])


def test_shared_and_passed_through_outputs():
    body = "a = Relu(c)  y = Sin(a)  z = Cos(a)  p = Identity(x)"
    after_conv(body, outputs=("y", "z", "a", "p"), host=["Sin_y", "Cos_z"])


def test_a_fused_sum_keeps_an_input():
    body = "s = Add(c, r)  y = Relu(s)  z = Sin(r)"
    after_conv(body, inputs={"r": rand(1, 4, 6, 8)}, outputs=("y", "z"), host=["Sin_z"])


@pytest.mark.parametrize(
    "body",
    [
        "d = Conv(c, v)  y = Add(d, c)  z = Relu(y)",
        "e = Conv(x, u)  d = Conv(c, v)  y = Add(d, e)  z = Conv(e, v)",
        "z = Conv(x, u)  d = Conv(c, v)  y = Add(d, z)",
        "e = Conv(x, u)  z = Transpose<perm=[0,2,3,1]>(e)  d = Conv(c, v)  y = Add(d, e)",
        "e = Conv(x, u)  d = Conv(c, v)  s = Add(d, e)  y = Mul(s, e)  z = Relu(c)",
    ],
    ids=["its-source", "read-later", "an-output", "a-view", "read-twice"],
)
def test_a_fused_sum_keeps_what_is_still_needed(body, any_instruction_set):
    after_conv(body, {"u": rand(4, 3, 1, 1), "v": rand(4, 4, 1, 1)}, outputs=("y", "z"))


@pytest.mark.parametrize(("groups", "filters"), [(4, 4), (4, 8), (2, 6)])
def test_groups(groups, filters):
    weights = {"w": rand(filters, 4 // groups, 3, 3)}
    check_dnnl(f"y = Conv<group={groups}>(x, w)", {"x": rand(1, 4, 6, 8)}, weights)


def random_window(rank, dilate):
    """Returns the input's spatial sizes, the window's, and the attributes."""
    window = rng.integers(1, 5, rank)
    dilations = rng.integers(1, 3 if dilate else 2, rank)
    span = (window - 1) * dilations + 1
    pads = [*rng.integers(0, span).tolist(), *rng.integers(0, span).tolist()]
    text = f"kernel_shape={window.tolist()}, pads={pads}"
    text += f", strides={rng.integers(1, 4, rank).tolist()}"
    text += f", dilations={dilations.tolist()}" if dilate else ""
    return span + rng.integers(0, 12, rank), window, text


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("batch", [None, "batch"])
def test_random_convolutions_and_poolings(rank, batch, any_instruction_set):
    """With a symbolic size, convolutions get other kernels."""
    body, inputs, weights, outputs = "", {}, {}, []
    for i in range(12):
        groups = rng.choice([1, 1, 2, 19])
        channels, filters = groups * (rng.integers(1, 20, 2) if groups < 19 else np.ones(2, int))
        sizes, window, attributes = random_window(rank, dilate=True)
        inputs[f"x{i}"] = rand(rng.integers(1, 4), channels, *sizes)
        weights |= {f"w{i}": rand(filters, channels // groups, *window), f"b{i}": rand(filters)}
        body += f"c{i} = Conv<{attributes}, group={groups}>(x{i}, w{i}, b{i})  y{i} = Relu(c{i})\n"

        sizes, _, attributes = random_window(rank, dilate=False)
        inputs[f"p{i}"] = rand(2, channels, *sizes)
        pool = ["MaxPool<", "AveragePool<", "AveragePool<count_include_pad=1, "][i % 3]
        body += f"z{i} = {pool}{attributes}>(p{i})\n"
        outputs += [f"y{i}", f"z{i}"]
    shapes = {name: [f"{batch}_{name}", *x.shape[1:]] for name, x in inputs.items() if batch}
    flags = ["--place", "*Pool*=dnnl"]
    check_dnnl(body, inputs, weights, outputs=outputs, shapes=shapes, flags=flags)


@pytest.mark.parametrize(
    ("lhs", "rhs"),
    [((1, 1), (1, 1)), ((2, 7, 33), (33, 17)), ((2, 1, 5, 9), (1, 3, 9, 1)), ((67,), (67, 3))],
)
def test_matmul_with_weights_and_with_inputs(lhs, rhs):
    inputs = {"a": rand(*lhs), "b": rand(*rhs)}
    body = "m = MatMul(a, w)  n = MatMul(a, b)  s = Add(n, m)  y = Tanh(s)"
    check_dnnl(body, inputs, {"w": rand(*rhs)})


@pytest.mark.parametrize("shape", [(), (8,), (6, 1), (4, 1, 1), (2, 4, 1, 1), (2, 1, 6, 8)])
@pytest.mark.parametrize("flags", [[], ["--desired-layout", "NHWC:HWIO"]], ids=["NCHW", "NHWC"])
def test_broadcast_operands(shape, flags):
    inputs = {"x": rand(2, 3, 6, 8), "k": rand(*shape)}
    check(
        CONV + "a = Add(k, c)  r = Relu(a)  m = Mul(r, k)  y = Sub(m, k)",
        inputs,
        {"w": rand(4, 3, 3, 3)},
        flags=[*DNNL, *flags, "--place", "Mul=dnnl"],
    )


def test_a_broadcast_over_the_heads_of_one_token():
    inputs = {"x": rand(1, 1, 6, 12), "k": rand(1, 1, 1, 12)}
    shapes = {"x": ["batch", "length", 6, 12], "k": [1, 1, "length", 12]}
    body = "t = Transpose<perm=[0,2,1,3]>(x)  y = Mul(t, k)"
    check_dnnl(body, inputs, shapes=shapes, flags=["--place", "*=dnnl"])


@pytest.mark.parametrize("rank", [3, 4, 5])
def test_random_ops_on_transposed_tensors(rank):
    """Axes of size 1 make layouts ambiguous. The sizes are symbolic, so that none is folded."""
    body, inputs, shapes, outputs = "", {}, {}, []
    for i in range(20):
        sizes, order = rng.choice([1, 1, 2, 3, 12], rank), rng.permutation(rank)
        names = np.array([f"n{i}_{axis}" for axis in range(rank)], object)
        kept = rng.random(rank) < 0.6
        inputs |= {f"x{i}": rand(*sizes), f"k{i}": rand(*np.where(kept, sizes[order], 1))}
        shapes |= {f"x{i}": names.tolist(), f"k{i}": np.where(kept, names[order], 1).tolist()}
        body += f"t{i} = Transpose<perm={order.tolist()}>(x{i})\n"
        body += f"a{i} = {['Add', 'Mul', 'Sub'][i % 3]}(t{i}, k{i})  y{i} = Tanh(a{i})\n"
        other = ["Softmax", "Sigmoid", "GlobalAveragePool"][i % (3 if rank > 3 else 2)]
        body += f"z{i} = {other}(t{i})\n"
        outputs += [f"y{i}", f"z{i}"]
    check_dnnl(body, inputs, shapes=shapes, outputs=outputs, flags=["--place", "*=dnnl"])


@pytest.mark.parametrize("flags", [["-O", "0"], ["-O", "3"], ["--desired-layout", "NHWC"]])
def test_sizes_are_chosen_at_run_time(flags, any_instruction_set):
    model = residual_block()
    artifact = compile_model(model, *DNNL, *flags)
    for shape in [(1, 3, 2, 2), (3, 3, 17, 5)]:
        inputs = {"x": rand(*shape)}
        assert_close(artifact.run(inputs), reference(model, inputs))
    assert artifact.run({"x": rand(0, 3, 4, 4)})[0].shape == (0, 5)
    assert "window" in artifact.run_error({"x": rand(1, 3, 1, 4)})


def test_a_residual_block_is_fused():
    artifact = compile_model(residual_block(), *DNNL)
    assert not left_to_host(artifact)
    parts = profiled_parts(artifact, {"x": rand(2, 3, 9, 7)})
    assert parts - {"reorder"} == {"convolution", "pooling", "matmul"}


@pytest.mark.parametrize("sizes", [(224, 224), (2, 200_000), (1500, 700)])
def test_a_large_mean_does_not_drift(sizes):
    inputs = {"x": np.full((1, 2, *sizes), 0.1, np.float32)}
    options = {"shapes": {"x": [1, 2, "height", "width"]}, "flags": ["--place", "*=dnnl"]}
    check_dnnl("y = GlobalAveragePool(x)", inputs, expected=[inputs["x"][..., :1, :1]], **options)


@pytest.mark.parametrize("counted", [0, 1])
def test_a_large_window_with_padding(counted):
    window = "kernel_shape=[3,1100], strides=[2,150], pads=[1,200,2,300]"
    body = f"y = AveragePool<{window}, count_include_pad={counted}>(x)"
    check_dnnl(body, {"x": rand(2, 3, 6, 1400, low=0)}, flags=["--place", "*=dnnl"])


@pytest.mark.parametrize(("divisor", "host"), [(41, ["Div_d", "Floor_y"]), (64, ["Floor_y"])])
def test_a_quotient_is_exact(divisor, host):
    inputs = {"x": np.arange(64, dtype=np.float32).reshape(8, 8) * divisor}
    weights = {"w": np.eye(8, dtype=np.float32), "c": f32(divisor)}
    check_dnnl("m = MatMul(x, w)  d = Div(m, c)  y = Floor(d)", inputs, weights, host=host)


def test_an_empty_sum_is_zero():
    inputs, bias = {"a": rand(3, 0), "b": rand(0, 2)}, rand(2)
    shapes = {"a": [3, "k"], "b": ["k", 2]}
    expected = [np.tile(bias, (3, 1))]
    check_dnnl("y = Gemm(a, b, c)", inputs, {"c": bias}, shapes=shapes, expected=expected)


def test_attention():
    inputs = {"x": rand(2, 3, 5, 7), "k": rand(2, 3, 11, 9), "mask": rand(2, 1, 1, 11)}
    inputs["mask"][0, ..., 6:] = -np.inf
    weights = {"w": rand(7, 9), "scale": f32(0.3)}
    assert "exact" not in profiled_parts(check_dnnl(ATTENTION, inputs, weights), inputs)


@pytest.mark.parametrize("guarded", [False, True])
def test_attention_with_a_row_that_is_all_masked(guarded):
    inputs = {"x": rand(1, 2, 5, 7), "k": rand(1, 2, 11, 9), "mask": rand(1, 1, 5, 11)}
    inputs["mask"][0, 0, 3] = -np.inf
    body = ATTENTION
    if guarded:
        body = body.replace("p = Softmax(m)", "e = Softmax(m) n = IsNaN(e) p = Where(n, zero, e)")
    artifact = check_dnnl(body, inputs, {"w": rand(7, 9), "scale": f32(0.3), "zero": f32(0)})
    assert "exact" in profiled_parts(artifact, inputs)


def test_layer_norm():
    body = "m = MatMul(x, w)  n = LayerNormalization(m, g, b)  y = MatMul(n, v)"
    weights = {"w": rand(7, 37), "g": rand(37), "b": rand(37), "v": rand(37, 3)}
    check_dnnl(body, {"x": rand(2, 5, 7) + 50}, weights)


@pytest.mark.parametrize(
    "op",
    [
        "Relu(c)",
        "Clip(c, low, high)",
        "Sigmoid(c)",
        "Tanh(c)",
        "Gelu(c)",
        'Gelu<approximate="tanh">(c)',
        "HardSwish(c)",
        "Softmax(c)",
        "MaxPool<kernel_shape=[3,2], strides=[2,1], pads=[1,0,1,1]>(c)",
    ],
)
def test_no_nan_is_lost(op, any_instruction_set):
    """ONNX Runtime loses some too, so they are compared with those of the llvm target."""
    finite = {"x": rand(2, 3, 24, 21)}
    weights = {"w": rand(9, 3, 3, 3), "low": f32(-1), "high": f32(2)}
    model = make_model(CONV + f"y = {op}", finite, weights, opset=20)
    artifact = compile_model(model, *DNNL)
    host = compile_model(model, "--target-llvm-winograd=false")
    assert not left_to_host(artifact)
    assert_close(artifact.run(finite), reference(model, finite))
    assert "exact" not in profiled_parts(artifact, finite)

    # The last rows belong to a thread other than the caller.
    for value in (np.nan, np.inf):
        inputs = {"x": finite["x"].copy()}
        inputs["x"][-1, 0, -3, -2] = value
        expected = host.run(inputs)
        assert np.isnan(expected[0]).any() or value == np.inf
        assert_close(artifact.run(inputs, "--threads", "3"), expected)


@pytest.mark.parametrize(
    ("op", "shape"), [("Conv<group=2>(x, w)", (6, 3, 1, 1)), ("MatMul(x, w)", (2, 6, 6, 5))]
)
def test_no_nan_is_lost_after_the_general_kernels(op, shape, any_instruction_set):
    inputs, weights = {"x": rand(2, 6, 4, 6)}, {"w": rand(*shape), "low": f32(-0.5)}
    inputs["x"][1, 2, 3, 4] = np.nan
    [linear] = reference(make_model(f"y = {op}", inputs, weights), inputs)
    for activation, expected in [
        ("Max(c, low)", np.maximum(linear, f32(-0.5))),
        ("Sigmoid(c)", 1 / (1 + np.exp(-linear))),
    ]:
        check_dnnl(f"c = {op}  y = {activation}", inputs, weights, expected=[expected])


@pytest.mark.parametrize(
    ("body", "flags", "node", "reason"),
    [
        ("y = Sin(c)", [], "Sin_y", "no primitive for graph.sin"),
        ("y = MaxPool<kernel_shape=[2,2], dilations=[2,2]>(c)", [], "MaxPool_y", "dilated"),
        ("y = Conv<pads=[1,1,1,1]>(c, v)", [], "Conv_y", "padding as wide"),
        ("y = Conv(c, v)", ["--desired-layout", "NCHW4c"], "Conv_y", "blocked layout"),
        ("y = ReduceSum(c, axes)", [], "ReduceSum_y", "mean of whole images"),
        ("i = Cast<to=11>(c)  y = Add(i, i)", [], "Add_y", "only float32"),
    ],
)
def test_says_why_it_declines(body, flags, node, reason):
    weights = {"w": rand(4, 3, 3, 3), "v": rand(4, 4, 1, 1), "axes": i64([1])}
    artifact = check(CONV + body, {"x": rand(1, 3, 6, 8)}, weights, flags=[*DNNL, *flags])
    assert reason in left_to_host(artifact)[node]


def test_sessions_run_at_once_on_changing_sizes():
    proto = residual_block()
    model = rabbet.load(compile_model(proto, *DNNL).path, threads=2)
    feeds = [{"x": rand(1 + index % 3, 3, 4 + index % 5, 9)} for index in range(45)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda inputs: model.run(None, inputs), feeds))
    for inputs, outputs in zip(feeds, results, strict=True):
        assert_close(outputs, reference(proto, inputs))


# Prints by how many pages the address space grows. Each leaked kernel adds 64.
CHANGING_SIZES = """
import sys, numpy as np, rabbet
model = rabbet.load(sys.argv[1], threads=1)
def pages_after(widths):
    for width in widths:
        model.run(None, {"x": np.zeros((1, 3, 5, width), np.float32)})
    return int(open("/proc/self/statm").read().split()[0])
before = pages_after(range(60, 40, -1))
print(pages_after(range(40, 10, -1)) - before)
"""


def test_changing_sizes_leak_no_kernels(monkeypatch):
    # oneDNN's cache would take over a thousand primitives to fill.
    monkeypatch.setenv("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "0")
    monkeypatch.setenv("PYTHONPATH", PYTHON_ENV["PYTHONPATH"])
    artifact = compile_model(residual_block(), *DNNL)
    assert int(subprocess.check_output([sys.executable, "-c", CHANGING_SIZES, artifact.path])) < 512


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_no_thread_of_its_own_outlives_a_run():
    model = rabbet.load(compile_model(residual_block(), *DNNL).path, threads=3)
    inputs = {"x": rand(4, 3, 30, 30)}

    def others():
        names = []
        for path in Path("/proc/self/task").glob("*/comm"):
            with contextlib.suppress(OSError):
                names.append(path.read_text())
        return [name for name in names if not name.startswith("rabbet-worker")]

    def in_child():
        assert_close(model.run(None, inputs), expected)
        # The kernel lists a thread for a moment after it has been joined.
        deadline = time.monotonic() + 30
        while len(others()) > 1:
            assert time.monotonic() < deadline
            time.sleep(0.01)

    # OpenMP would wait for ever on threads that a fork has left behind.
    expected = model.run(None, inputs)
    child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_the_module_is_needed_only_by_its_models(tmp_path):
    (tmp_path / "bin").mkdir()
    alone = shutil.copy(RABBET, tmp_path / "bin")

    def run(artifact, path=""):
        environment = {**os.environ, "RABBET_MODULE_PATH": str(path)}
        command = [alone, "run", artifact.path, "--fill-mode", "ones"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    model = make_model("y = MatMul(x, w)", {"x": rand(2, 3)}, {"w": rand(3, 4)})
    assert run(compile_model(model)).returncode == 0
    offloaded = compile_model(model, *DNNL)
    refused = run(offloaded)
    assert refused.returncode == 1
    assert "dnnl" in refused.stderr and "pip install onednn" in refused.stderr
    assert run(offloaded, MODULE.parent).returncode == 0
