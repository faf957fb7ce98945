"""Spelled-out norms, activations and attention become one op, and near misses do not."""

import numpy as np
import pytest

from support import assert_close, check_model, count_ops, f32, i64, make_model, rand
from zoo.reference import reference

LOWEST = np.finfo(np.float32).min
SCALARS = {
    "zero": 0, "half": 0.5, "minus_half": -0.5, "one": 1, "two": 2, "three": 3, "seven": 7,
    "eps": 0.01, "root2": 2**0.5, "root_half": 0.5**0.5, "slope": (2 / np.pi) ** 0.5,
    "cubic": 0.044715, "lowest": LOWEST, "minus_inf": -np.inf, "low": -1e4,
}  # fmt: skip


def check_spelling(body, inputs, op, weights=None, *, count=1, **options):
    weights = {name: f32(value) for name, value in SCALARS.items()} | (weights or {})
    model = make_model(body, inputs, weights, **options)
    assert count_ops(model)[op] == count
    return model, check_model(model, inputs)


ERF = "d = Div(x, root2)  e = Erf(d)  p = Add(e, one) "
CUBE = "c = Pow(x, three)  k = Mul(c, cubic)  s = Add(x, k)  a = Mul(slope, s) "
TANH = " t = Tanh(a)  p = Add(one, t)  h = Mul(half, x)  y = Mul(h, p)"


@pytest.mark.parametrize(
    ("op", "count", "body"),
    [
        ("gelu", 1, ERF + "m = Mul(x, p)  y = Mul(m, half)"),
        ("gelu", 1, ERF + "m = Mul(half, p)  y = Mul(x, m)"),
        ("gelu", 1, ERF + "m = Mul(p, x)  y = Div(m, two)"),
        ("gelu", 1, ERF + "m = Mul(x, half)  g = Mul(m, p)  y = Mul(g, other)"),
        ("gelu", 0, ERF + "m = Mul(other, p)  y = Mul(m, half)"),
        ("gelu", 0, ERF + "y = Mul(x, p)"),
        ("gelu", 0, ERF.replace("root2", "root_half") + "m = Mul(x, p)  y = Mul(m, half)"),
        ("gelu_tanh", 1, CUBE + TANH),
        (
            "gelu_tanh",
            1,
            "c = Mul(cubic, x)  k = Mul(c, x)  s = Add(one, k)  l = Mul(x, slope)  a = Mul(l, s)"
            + TANH,
        ),
        ("gelu_tanh", 0, CUBE.replace("three", "two") + TANH),
        ("silu", 1, "s = Sigmoid(x)  y = Mul(x, s)"),
        ("silu", 1, "n = Neg(x)  e = Exp(n)  s = Add(one, e)  y = Div(x, s)"),
        ("silu", 0, "s = Sigmoid(x)  y = Mul(other, s)"),
        ("silu", 0, "n = Neg(x)  e = Exp(n)  s = Add(two, e)  y = Div(x, s)"),
    ],
)
def test_activation(op, count, body):
    x = rand(3, 19, low=-5, high=5)
    x[0, :3] = [np.inf, -np.inf, np.nan]
    check_spelling(body, {"x": x, "other": rand(3, 19)}, op, count=count)


def centre(axes):
    return f"m = ReduceMean<axes={axes}>(x)  d = Sub(x, m) "


def radicand(axes, of="d"):
    return f"s = Pow({of}, two)  v = ReduceMean<axes={axes}>(s)  e = Add(v, eps) "


@pytest.mark.parametrize(
    ("count", "body"),
    [
        (1, centre([-1]) + radicand([-1]) + "r = Sqrt(e)  y = Div(d, r)"),
        (1, centre([1]) + radicand([1]) + "r = Pow(e, half)  y = Div(d, r)"),
        (1, centre([1, 2]) + radicand([2, 1]) + "r = Sqrt(e)  n = Mul(g, d)  y = Div(n, r)"),
        (1, centre([1]) + radicand([2]) + "r = Sqrt(e)  y = Div(d, r)"),
        (1, radicand([-1], "x") + "r = Sqrt(e)  i = Div(one, r)  y = Mul(x, i)"),
        (1, radicand([-1], "x") + "r = Sqrt(e)  i = Reciprocal(r)  y = Mul(i, x)"),
        (1, radicand([-1], "x") + "i = Pow(e, minus_half)  y = Mul(x, i)"),
        (1, "s = Mul(x, x)  t = ReduceSum(s, last)  v = Div(t, seven)  r = Sqrt(v)  y = Div(x, r)"),
        (0, "s = Mul(x, x)  t = ReduceSum(s, last)  v = Div(t, three)  r = Sqrt(v)  y = Div(x, r)"),
        (0, centre([-1]) + radicand([-1]) + "r = Sqrt(e)  y = Div(x, r)"),
        (0, radicand([-1], "x") + "r = Sqrt(v)  o = Add(r, eps)  y = Div(x, o)"),
        (0, radicand([0], "x") + "r = Sqrt(e)  i = Div(two, r)  y = Mul(x, i)"),
    ],
)
def test_norm(count, body):
    weights = {"g": rand(7), "last": i64([-1])}
    check_spelling(body, {"x": rand(2, 7, 7) + 1}, "norm", weights, count=count)


PRODUCT = "kt = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, kt) "
FINISH = " p = Softmax<axis=-1>(t)  y = MatMul(p, v)"
GUARDED = " p = Softmax<axis=-1>(t)  n = IsNaN(p)  g = Where(n, zero, p)  y = MatMul(g, v)"
ATTENTION_SHAPES = {
    "q": ["batch", 3, "queries", 8],
    "k": ["batch", 3, "keys", 8],
    "v": ["batch", 3, "keys", 8],
    "visible": ["batch", 1, "queries", "keys"],
    "padding": ["batch", 1, 1, "keys"],
}


def attention_inputs(batch=2, queries=5, keys=5):
    """The first query sees no key, and the last batch is all padding."""
    visible = np.tril(np.ones((batch, 1, queries, keys), bool), -1)
    padding = f32(np.where(rand(batch, 1, 1, keys) > 0.3, LOWEST, 0))
    padding[-1] = LOWEST
    sizes = {"q": queries, "k": keys, "v": keys}
    inputs = {name: rand(batch, 3, size, 8) for name, size in sizes.items()}
    return {**inputs, "visible": visible, "padding": padding}


@pytest.mark.parametrize(
    "body",
    [
        PRODUCT + "t = Identity(s)" + FINISH,
        PRODUCT + "d = Div(s, three)  t = Add(d, padding)" + FINISH,
        PRODUCT + "a = Add(padding, s)  t = Mul(half, a)" + FINISH,
        PRODUCT + "m = Neg(padding)  t = Sub(s, m)" + FINISH,
        PRODUCT + "w = Where(visible, s, lowest)  t = Add(w, padding)" + FINISH,
        PRODUCT + "a = Add(s, padding)  h = Not(visible)  t = Where(h, low, a)" + FINISH,
        PRODUCT + "w = Where(visible, s, one)  m = Mul(w, minus_half)  t = Div(m, three)" + FINISH,
        PRODUCT + "t = Where(visible, s, minus_inf)" + FINISH,
        PRODUCT + "t = Where(visible, s, minus_inf)" + GUARDED,
        PRODUCT + "b = Less(padding, low) w = Where(b, two, s) t = Where(visible, w, low)" + FINISH,
        PRODUCT + "m = Where(visible, zero, lowest)  a = Add(s, m)  t = Add(a, padding)" + GUARDED,
        """a = Mul(q, root_half)  b = Div(k, root2)  kt = Transpose<perm=[0,1,3,2]>(b)
           s = MatMul(a, kt)  m = Where(visible, zero, minus_inf)  t = Add(s, m)""" + GUARDED,
    ],
)  # fmt: skip
def test_attention(body):
    model, artifact = check_spelling(body, attention_inputs(), "attention", shapes=ATTENTION_SHAPES)
    inputs = attention_inputs(3, 19, 37)
    assert_close(artifact.run(inputs), reference(model, inputs))


def test_replaced_scores_need_not_be_finite():
    inputs = attention_inputs()
    inputs["k"][:, :, -1] = np.nan
    check_spelling(PRODUCT + "t = Where(visible, s, lowest)" + FINISH, inputs, "attention")


def test_attention_with_heads_in_the_batch():
    body = """a = Reshape(q, flat)  b = Reshape(k, flat)  c = Reshape(v, flat)
              kt = Transpose<perm=[0,2,1]>(b)  s = MatMul(a, kt)
              r = Reshape(s, heads)  m = Add(r, padding)  f = Reshape(m, flat)  t = Add(f, bias)
              p = Softmax<axis=-1>(t)  y = MatMul(p, c)"""
    weights = {"flat": i64([6, 5, -1]), "heads": i64([2, 3, 5, 5]), "bias": rand(6, 1, 5)}
    check_spelling(body, attention_inputs(), "attention", weights)


def test_attention_with_shared_keys_and_values():
    inputs = {"q": rand(2, 3, 5, 8), "k": rand(2, 1, 7, 8), "v": rand(7, 3)}
    check_spelling(PRODUCT + "t = Mul(s, half)" + FINISH, inputs, "attention")


@pytest.mark.parametrize(
    "body",
    [
        PRODUCT + "p = Softmax<axis=2>(s)  y = MatMul(p, v)",
        PRODUCT + "p = LogSoftmax<axis=-1>(s)  y = MatMul(p, v)",
        PRODUCT + "t = Tanh(s)" + FINISH,
        PRODUCT + "t = Sub(padding, s)" + FINISH,
        PRODUCT + "t = Div(one, s)" + FINISH,
        PRODUCT + "t = Mul(s, zero)" + FINISH,
        PRODUCT + "t = Add(s, s)" + FINISH,
        PRODUCT + "t = Where(visible, s, minus_inf)" + GUARDED.replace("zero", "one"),
        PRODUCT + "p = Softmax<axis=-1>(s)  r = Transpose<perm=[0,1,3,2]>(p)  y = MatMul(r, v)",
    ],
)
def test_not_attention(body):
    check_spelling(body, attention_inputs(), "attention", count=0)
