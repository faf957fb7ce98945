"""Ops whose meaning depends on their opset, or on which operands and outputs they have."""

import numpy as np
import pytest
from cases import Cases, Symbolic, Weight, onnx_reference

from support import check, compile_model, f32, i64, make_model, rand


def batch_norm_parameters(*shape):
    return [Weight(rand(*shape)) for _ in "sbm"] + [Weight(rand(*shape, low=0.5))]


def batch_norm(x, scale, bias, mean, variance):
    return (x - mean) / np.sqrt(variance + np.float32(1e-5)) * scale + bias


def test_the_oldest_opset(target_flags):
    cases = Cases(opset=7)
    extremes = f32([np.inf, -np.inf, np.nan, 1e38, -2, 0.5])
    for op in ("Clip", "Clip<min=0.0>", "Clip<max=1.0>"):
        cases.add(op, extremes)

    x = Symbolic(rand(4, 3, 5, 3) + 30, fixed=[1])
    cases.add("BatchNormalization<momentum=0.7>", x, *batch_norm_parameters(3), outputs=5)
    op = "BatchNormalization<spatial=0>"
    cases.add(op, x, *batch_norm_parameters(3, 5, 3))
    by_channel = batch_norm_parameters(3)
    expected = batch_norm(x.array, *(weight.array[:, None, None] for weight in by_channel))
    cases.add(op, x, *by_channel, expected=expected)
    cases.check(flags=target_flags)


@pytest.mark.parametrize(
    ("call", "shape", "axes"),
    [
        ("y, a, b, c, d = BatchNormalization", (3,), (0, 2)),
        ("y, a, b, c, d = BatchNormalization<spatial=0>", (3, 5), (0,)),
        ('y, "", "", "", "" = BatchNormalization', (3,), None),
    ],
)
def test_outputs_that_nothing_reads_still_ask_for_training(call, shape, axes):
    x, stored = rand(4, 3, 5), [weight.array for weight in batch_norm_parameters(*shape)]
    scale, bias, *moments = (array.reshape(3, -1) for array in stored)
    if axes:
        moments = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    weights = dict(zip("stmv", stored, strict=True))
    expected = [batch_norm(x, scale, bias, *moments)]
    check(f"{call}(x, s, t, m, v)", {"x": x}, weights, opset=7, expected=expected)


def test_statistics_have_the_type_that_is_asked_for():
    x, gain = f32([[3e30, -1e30, 0]]), f32([1, 2, 3])
    wide = x.astype(np.float64)
    mean, inverse = wide.mean(1, keepdims=True), 1 / wide.std(1, keepdims=True)
    body = "y, m, i = LayerNormalization<stash_type=11>(x, gain)"
    expected = [f32((wide - mean) * inverse * gain), mean, inverse]
    check(body, {"x": x}, {"gain": gain}, outputs="ymi", expected=expected)


def test_one_hot(target_flags):
    cases = Cases(opset=11)
    indices, values = i64([[0, 4, -1], [5, 2, -6]]), f32([2, 7])
    is_hot = np.where(indices < 0, indices + 5, indices)[:, None] == np.arange(5)[:, None]
    for depth in (5.0, 5.7, f32(5.7), f32([5]), np.float16([5.5]), np.float64([5.5])):
        cases.add("OneHot<axis=1>", indices, depth, values, expected=values[np.int64(is_hot)])
    cases.check(flags=target_flags)


def test_one_hot_took_no_negative_index_at_first():
    weights = {"depth": i64(2), "values": f32([0, 1])}
    expected = [f32([[0, 0], [0, 1]])]
    check("y = OneHot(x, depth, values)", {"x": i64([-1, 1])}, weights, opset=9, expected=expected)


def test_a_depth_that_is_no_count_is_an_error():
    inputs = {"x": i64([0]), "depth": f32(2)}
    artifact = compile_model(make_model("y = OneHot(x, depth, v)", inputs, {"v": f32([0, 1])}))
    for depth in (np.nan, -3, np.inf):
        assert "OneHot_y" in artifact.run_error(inputs | {"depth": f32(depth)})


def test_an_exponent_of_another_type_is_not_rounded(target_flags):
    cases = Cases()
    odd, near_one = 2**24 + 1, np.float32(1 + 2**-23)
    for dtype in (np.int32, np.int64, np.float64):
        exponents = np.array([odd, -odd, odd + 1, odd], dtype)
        cases.add("Pow", f32([-1, -0.0, -1, -near_one]), exponents)
    cases.add("Pow", f32([-1, 1]), odd)
    cases.add("Pow", np.float16([-1]), i64([odd]))
    cases.add("Pow", f32([-1]), np.array([3 + 1e-9]))
    for dtype in (np.float32, np.float64):
        bases, exponents = np.array([-1, -1, -2, -0.0, 1], dtype), 2**60 + i64([1, 2, 1, 1, 1])
        exponents[3] *= -1
        cases.add("Pow", bases, exponents, expected=np.array([-1, 1, -np.inf, -np.inf, 1], dtype))
    with np.errstate(all="ignore"):
        cases.check(oracle=onnx_reference, flags=target_flags)


def test_one_float16_node_rounds_once():
    cases = Cases()
    large = np.float16([[6e4]])
    cases.add("Sum", large, large, -large, expected=large)
    cases.add("Gemm<alpha=1e-8>", large, np.float16([[1]]), expected=np.float16([[6e-4]]))
    cases.check(1e-3, flags=["-O", "0"])
