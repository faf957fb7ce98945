"""The accuracy of the expanded mathematical functions, against NumPy in higher precision."""

import math
import platform
from functools import cache

import numpy as np
import pytest

from support import assert_close, compile_model, f32, make_model

FLOATS = [np.float32, np.float64]
# The oldest CPU lacks rounding and f16 instructions, and fused multiply-add.
TARGETS = ["llvm"]
if platform.machine() == "x86_64":
    TARGETS += ["llvm -mcpu=x86-64", "llvm -mcpu=x86-64-v2"]


def erf(x):
    return np.vectorize(math.erf)(x.astype(np.float64))


def to_half(x):
    return x.astype(np.float64).astype(np.float16)


def with_bfloat16_digits(x):
    exponent = np.maximum(np.frexp(x)[1], -125) - 8
    rounded = np.ldexp(np.rint(np.ldexp(x, -exponent)), exponent)
    return rounded.astype(np.float32)


# A name gives the nodes, the reference, and the largest error in ulp for f32 and for f64.
FUNCTIONS = {
    "exp": ("exp = Exp(x)", np.exp, 3, 2),
    "sigmoid": ("sigmoid = Sigmoid(x)", lambda x: 1 / (1 + np.exp(-x)), 12, 4),
    "log": ("log = Log(x)", np.log, 3, 3),
    "tanh": ("tanh = Tanh(x)", np.tanh, 7, 3),
    "erf": ("erf = Erf(x)", erf, 8, 24),
    "sin": ("sin = Sin(x)", np.sin, 2, 3),
    "cos": ("cos = Cos(x)", np.cos, 2, 3),
    "log1p": ("log1p = Log1p(x)", np.log1p, 4, 4),
    "atan": ("atan = Atan(x)", np.arctan, 3, 3),
    "asin": ("asin = Asin(x)", np.arcsin, 4, 4),
    "acos": ("acos = Acos(x)", np.arccos, 4, 4),
    "asinh": ("asinh = Asinh(x)", np.arcsinh, 5, 5),
    "acosh": ("acosh = Acosh(x)", np.arccosh, 5, 5),
    "atanh": ("atanh = Atanh(x)", np.arctanh, 5, 5),
    "tan": ("tan = Tan(x)", np.tan, 5, 6),
    "sinh": ("sinh = Sinh(x)", np.sinh, 14, 8),
    "cosh": ("cosh = Cosh(x)", np.cosh, 9, 6),
    "expm1": ("expm1 = Expm1(x)", np.expm1, 10, 6),
    "softplus": ("softplus = Softplus(x)", lambda x: np.logaddexp(x, 0), 6, 6),
    "pow": ("pow = Pow(x, y)", np.power, 1, 24),
    "fmod": ("fmod = Mod<fmod=1>(x, y)", np.fmod, 0, 0),
    "floor": ("floor = Floor(x)", np.floor, 0, 0),
    "ceil": ("ceil = Ceil(x)", np.ceil, 0, 0),
    "round": ("round = Round(x)", np.rint, 0, 0),
    "max": ("max = Max(x, y)", np.maximum, 0, 0),
    "min": ("min = Min(x, y)", np.minimum, 0, 0),
    "relu": ("relu = Relu(x)", lambda x: np.maximum(x, 0), 0, 0),
    "half": ("h = Cast<to=10>(x) half = Cast<to=1>(h)", to_half, 0, 0),
    "bfloat": ("b = Cast<to=16>(x) bfloat = Cast<to=1>(b)", with_bfloat16_digits, 0, 0),
}


@cache
def make_inputs(dtype):
    """All pairs of special values, then floats of every size, ordinary ones and ties."""
    rng = np.random.default_rng(0)
    info = np.finfo(dtype)
    special = [0, 0.5, 1, 1.5, 2, 2.5, 3, 10, 88.7, 88.8, 709.7, 65519.99, 65520, 2**23 + 1]
    special += [info.smallest_subnormal, info.tiny, info.max, np.inf, np.nan]
    special = np.array(special + [-value for value in special], dtype)
    count = 20_000

    def any_float():
        values = np.frombuffer(rng.bytes(count * info.bits // 8), dtype)
        return np.where(np.isnan(values), np.nan, values)

    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(dtype)
    ties = (halves[1:] + halves[:-1]) / 2
    ties = np.concatenate([ties, -np.nextafter(ties, 0)[::7], np.nextafter(ties, np.inf)[::7]])
    pairs = [
        (np.repeat(special, special.size), np.tile(special, special.size)),
        (any_float(), any_float()),
        (rng.uniform(-10, 10, count), rng.integers(-30, 30, count)),
        (rng.uniform(0, 2, count), rng.uniform(-1000, 1000, count)),
        (rng.uniform(-750, 750, count), rng.uniform(-3, 3, count)),
        (rng.uniform(85, 112, count) * rng.choice([-1, 1], count), rng.uniform(-25, 25, count)),
        (np.arange(count) * (np.pi / 2), rng.uniform(-3, 3, count)),
        (ties, np.full(ties.size, 0.1)),
    ]
    x, y = (
        np.concatenate([part.astype(dtype) for part in side]) for side in zip(*pairs, strict=True)
    )
    return {"x": x, "y": y}


def make_functions(dtype):
    body = "\n".join(nodes for nodes, *_ in FUNCTIONS.values())
    return make_model(body, make_inputs(dtype), outputs=FUNCTIONS, opset=29)


@cache
def run_functions(dtype, target):
    outputs = compile_model(make_functions(dtype), "--target", target).run(make_inputs(dtype))
    return dict(zip(FUNCTIONS, outputs, strict=True))


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("target", TARGETS)
def test_function_is_accurate(target, dtype, name):
    nodes, function, *limits = FUNCTIONS[name]
    arguments = list(make_inputs(dtype).values())[: 2 if ", y" in nodes else 1]
    got = run_functions(dtype, target)[name]
    with np.errstate(all="ignore"):
        wide = np.float64 if dtype == np.float32 else np.longdouble
        exact = function(*(argument.astype(wide) for argument in arguments))
        rounded = exact.astype(dtype)
        ulp = np.abs(got - exact) / np.spacing(np.abs(rounded))
    ulp[(got == rounded) & ~np.isfinite(ulp) | np.isnan(got) & np.isnan(exact)] = 0
    if (name, dtype) == ("sigmoid", np.float64):
        ulp[(exact < np.finfo(dtype).tiny) & (got == 0)] = 0

    worst = np.argmax(ulp)
    where = f"at {[argument[worst] for argument in arguments]}: {got[worst]}, not {exact[worst]}"
    assert ulp[worst] <= limits[FLOATS.index(dtype)], where
    if name in ("tanh", "erf"):
        assert np.nanmax(np.abs(got)) == 1
        assert (np.abs(got[np.abs(arguments[0]) > 20]) == 1).all()
    if name not in ("max", "min", "relu"):
        zeros = exact == 0
        np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(exact[zeros]))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "target",
    ["llvm -mtriple=x86_64-linux-gnu -mcpu=x86-64-v4", "llvm -mtriple=aarch64-linux-gnu"],
)
def test_other_targets_need_no_library(target, dtype):
    """Linking refuses code that imports a symbol."""
    assert compile_model(make_functions(dtype), "--target", target).path.stat().st_size > 0


def test_the_least_normal_results_have_a_logarithm(target_flags):
    x = f32([-80, -86.9, -87, -87.2])
    body = "e = Exp(x)  a = Log(e)  s = Softplus(x)  b = Log(s)"
    model = make_model(body, {"x": x}, outputs="ab")
    assert_close(compile_model(model, *target_flags).run({"x": x}), [x, x])
