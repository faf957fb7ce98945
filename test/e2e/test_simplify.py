"""Runs each simplification, and graphs that nearly allow it, against ONNX Runtime."""

import numpy as np
import pytest

from support import (
    check,
    check_model,
    compile_model,
    count_ops,
    f32,
    i64,
    make_model,
    rand,
)
from zoo.reference import reference

SPECIAL = f32([0.0, -0.0, 1.0, -1.0, 0.25, 3.0, 3e38, -3e38, np.inf, -np.inf, np.nan])


def batch_norm_weights(channels):
    weights = {name: rand(channels) for name in ("scale", "shift", "mean")}
    return {**weights, "var": rand(channels, low=0.1)}


@pytest.mark.parametrize("groups", [1, 2, 6])
def test_batch_norm_joins_conv(groups):
    inputs = {"x": rand(2, 6, 7, 5)}
    model = make_model(
        f"c = Conv<group={groups}>(x, w, b)  y = BatchNormalization(c, scale, shift, mean, var)",
        inputs,
        {"w": rand(6, 6 // groups, 3, 3), "b": rand(6), **batch_norm_weights(6)},
    )
    check_model(model, inputs)


@pytest.mark.parametrize("shape", [(4,), (4, 1), (4, 1, 1), (2, 1, 1, 1), (1,)])
@pytest.mark.parametrize("op", ["Mul", "Div"])
def test_scale_along_any_axis_of_a_cube(op, shape):
    check(
        f"c = Conv<pads=[1,1,1,1]>(x, w, b)  d = Sub(c, k)  s = {op}(d, k)  y = Add(k, s)",
        {"x": rand(2, 4, 4, 4)},
        {"w": rand(4, 4, 3, 3), "b": rand(4), "k": rand(*shape, low=0.5)},
    )


@pytest.mark.parametrize("scale", [[2, -3, 0.5], [2, np.inf, 0], [np.nan, 1, -np.inf]])
@pytest.mark.parametrize("op", ["Mul", "Div"])
def test_scale_after_matmul(op, scale):
    check(
        f"m = MatMul(x, w)  a = Add(m, b)  y = {op}(a, s)",
        {"x": rand(2, 3, 5)},
        {"w": rand(5, 3), "b": rand(3), "s": f32(scale)},
    )


def test_scale_of_a_shared_result_or_shared_weights():
    check(
        "a = MatMul(x, w)  y = Mul(a, s)  b = MatMul(a, w)  z = Mul(b, s)",
        {"x": rand(3, 5)},
        {"w": rand(5, 5), "s": rand(5)},
        outputs=("y", "z"),
    )


@pytest.mark.parametrize(
    ("user", "mode", "fill", "is_folded"),
    [
        ("Conv<strides=[2,1], pads=[1,0,0,1]>(p, w)", "constant", 0, True),
        ("Conv(p, w)", "constant", 1, False),
        ("Conv(p, w)", "reflect", 0, False),
        ("AveragePool<kernel_shape=[3,2], pads=[1,0,1,1]>(p)", "constant", 0, True),
        ("AveragePool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(p)", "constant", 0, True),
        ("MaxPool<kernel_shape=[2,2]>(p)", "constant", 0, False),
    ],
)
def test_pad_before_a_window(user, mode, fill, is_folded):
    inputs = {"x": rand(1, 3, 6, 7)}
    model = make_model(
        f'p = Pad<mode="{mode}">(x, pads, fill)  y = {user}',
        inputs,
        {"w": rand(4, 3, 3, 3), "pads": i64([0, 0, 1, 4, 0, 0, 3, 0]), "fill": f32(fill)},
    )
    check_model(model, inputs)
    assert count_ops(model)["pad"] == (0 if is_folded else 1)


@pytest.mark.parametrize(
    ("body", "constant"),
    [
        *(("y = Pow(x, k)", exponent) for exponent in (1, 2, 3, 0.5, -1)),
        *((f"y = {op}(x, k)", 1) for op in ("Mul", "Div")),
        *((f"y = {op}(x, k)", zero) for op in ("Add", "Sub", "Mul") for zero in (0.0, -0.0)),
        ("y = Div(x, k)", 8),
        ("a = Mul(x, k)  y = Mul(a, k)", 2),
        ("a = Mul(x, k)  y = Div(a, k)", 2),
        ("a = Add(x, k)  y = Sub(a, k)", 12582912),
        ("a = Neg(x)  b = Neg(a)  r = Sqrt(k)  y = Mul(b, r)", 4),
    ],
)
def test_identities_hold_for_special_values(body, constant):
    inputs = {"x": SPECIAL}
    model = make_model(body, inputs, {"k": f32(constant)})
    (got,) = compile_model(model).run(inputs)
    (expected,) = reference(model, inputs)
    np.testing.assert_allclose(got, expected, rtol=1e-6, atol=1e-38)
    zeros = expected == 0
    np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(expected[zeros]))


def test_quotient_is_not_rounded_twice():
    check("q = Div(x, k)  y = Floor(q)", {"x": f32(np.arange(64) * 41)}, {"k": f32(41)})


def test_broadcasts_sink_below_arithmetic():
    check(
        """a = Expand(x, shape)  b = Exp(a)  t = ConstantOfShape<value=float[1] {2}>(shape)
           u = Transpose<perm=[1,0,2]>(t)  y = Mul(b, u)  z = Add(y, r)""",
        {"x": rand(3, 1), "r": rand(3, 3, 5)},
        {"shape": i64([3, 3, 5])},
        outputs=("y", "z"),
    )


def test_casts_cancel_only_when_nothing_is_lost():
    check(
        """a = Cast<to=10>(x)  y = Cast<to=1>(a)  b = Cast<to=11>(x)  z = Cast<to=6>(b)
           c = Cast<to=9>(x)  d = Cast<to=7>(c)  u = Cast<to=1>(d)""",
        {"x": f32([0, 2049, -3.7, 0.1])},
        outputs=("y", "z", "u"),
        expected=[
            f32(np.float16([0, 2049, -3.7, 0.1])),
            np.int32([0, 2049, -3, 0]),
            f32([0, 1, 1, 1]),
        ],
        tolerance=0,
    )


@pytest.mark.parametrize("index", [-3, 1, [2], [[-1]]])
def test_constant_index(index):
    check("y = Gather<axis=1>(x, i)", {"x": rand(2, 3, 5)}, {"i": i64(index)})


def test_empty_input_of_a_concat():
    check("y = Concat<axis=1>(e, x, e)", {"e": rand(2, 0), "x": rand(2, 3)})
