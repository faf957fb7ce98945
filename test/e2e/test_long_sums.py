"""A sum of a million positive terms does not drift, in any kind of contraction."""

import numpy as np
import pytest

from dnnl_support import DNNL, needs_dnnl
from opencl_support import OPENCL, use_driver
from support import assert_close, compile_model, f32, make_model, rand

# Odd, so that no block or vector divides it. Summed in order, it errs by 1e-4 to 1e-2.
LONG = (1 << 20) + 37
TOLERANCE = 1e-5

TARGETS = {
    "llvm": [],
    "dnnl": DNNL,
    "opencl": OPENCL,
    "opencl-gpu": ["--target", "opencl -device=generic, llvm"],
}


@pytest.fixture(params=["llvm", pytest.param("dnnl", marks=needs_dnnl), "opencl", "opencl-gpu"])
def target(request, monkeypatch):
    if request.param.startswith("opencl"):
        use_driver("pocl", monkeypatch)
    return TARGETS[request.param]


def positive(*shape):
    """Nearly equal terms, whose roundings all go the same way."""
    return rand(*shape, low=0.1, high=0.11)


def wide(array):
    return array.astype(np.float64)


def test_matmul(target):
    shapes = {"a": ["rows", "depth"], "b": ["depth", 3]}
    model = make_model("y = MatMul(a, b)", {"a": rand(1, 1), "b": rand(1, 3)}, shapes=shapes)
    artifact = compile_model(model, *target)
    for rows, depth in [(1, LONG), (9, LONG), (9, 1025), (9, 1)]:
        a, b = positive(rows, depth), positive(depth, 3)
        assert_close(artifact.run({"a": a, "b": b}), [f32(wide(a) @ wide(b))], TOLERANCE)


def test_matmuls_that_broadcast(target):
    inputs = {"a": positive(2, 1, 3, LONG // 16), "b": positive(1, 3, LONG // 16, 2)}
    weights = {"w": positive(LONG // 16, 5)}
    model = make_model("y = MatMul(a, b)  z = MatMul(a, w)", inputs, weights, outputs="yz")
    expected = [f32(wide(inputs["a"]) @ rhs) for rhs in (inputs["b"], weights["w"])]
    assert_close(compile_model(model, *target).run(inputs), expected, TOLERANCE)


def test_convolutions_and_pools(target):
    taps = LONG // 4
    inputs = {"x": positive(1, 2, taps + 8, 1)}
    weights = {"w": positive(3, 2, taps, 1), "d": positive(2, 1, taps, 1)}
    body = f"y = Conv(x, w)  z = Conv<group=2>(x, d)  p = AveragePool<kernel_shape=[{taps},1]>(x)"
    model = make_model(body, inputs, weights, outputs="yzp")
    windows = np.lib.stride_tricks.sliding_window_view(wide(inputs["x"][0, ..., 0]), taps, 1)
    expected = [
        np.einsum("cyt,fct->fy", windows, weights["w"][..., 0]),
        np.einsum("cyt,ct->cy", windows, weights["d"][:, 0, :, 0]),
        windows.mean(-1),
    ]
    got = compile_model(model, *target).run(inputs)
    assert_close(got, [f32(sums[None, ..., None]) for sums in expected], TOLERANCE)


def test_attention(target):
    body = "t = Transpose(k)  s = MatMul(q, t)  p = Softmax(s)  y = MatMul(p, v)"
    inputs = {"q": rand(1, 2), "k": positive(LONG // 4, 2), "v": positive(LONG // 4, 3)}
    shapes = {"q": ["queries", 2], "k": ["keys", 2], "v": ["keys", 3]}
    artifact = compile_model(make_model(body, inputs, shapes=shapes), *target)
    for queries in (1, 64):
        inputs["q"] = rand(queries, 2)
        weights = np.exp(wide(inputs["q"]) @ wide(inputs["k"]).T)
        expected = weights @ wide(inputs["v"]) / weights.sum(1, keepdims=True)
        assert_close(artifact.run(inputs), [f32(expected)], TOLERANCE)


def test_norm(target):
    x, gain = rand(2, LONG, low=0.1, high=0.2), rand(LONG)
    model = make_model("y = LayerNormalization<epsilon=0.0>(x, gain)", {"x": x}, {"gain": gain})
    expected = (x - wide(x).mean(1, keepdims=True)) / wide(x).std(1, keepdims=True) * gain
    assert_close(compile_model(model, *target).run({"x": x}), [f32(expected)], TOLERANCE)
