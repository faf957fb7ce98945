"""Arithmetic, activations, comparisons and casts."""

import numpy as np
import onnx
import pytest
from cases import Cases, Symbolic, Weight, booleans, integers

from support import check, compile_model, f32, make_model, rand

UNARY = """Abs Neg Ceil Floor Round Sign Exp Sin Cos Tan Sinh Cosh Erf Reciprocal Identity IsNaN
    IsInf IsInf<detect_negative=0> Relu Sigmoid Tanh Gelu Gelu<approximate="tanh"> Elu Selu
    Elu<alpha=2.0> Celu<alpha=2.0> HardSigmoid HardSigmoid<alpha=0.5,beta=0.6> HardSwish LeakyRelu
    LeakyRelu<alpha=1.5> Mish Softplus Softsign ThresholdedRelu<alpha=0.5>"""
COMPARISONS = ["Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"]
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]


def test_unary():
    cases = Cases()
    for op in UNARY.split():
        cases.add(op, rand(3, 11, low=-5, high=5))
    for op in ["Sqrt", "Log"]:
        cases.add(op, rand(3, 11, low=0.01, high=99))
    cases.add("Round", f32([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5]))
    cases.check()


def test_formulas_are_accurate_element_by_element():
    x = np.geomspace(1e-20, 80, 45)
    x = f32([*-x, 0, *x])
    wide = x.astype(np.float64)
    softplus = np.logaddexp(0, wide)
    formulas = {
        "Elu": np.where(wide < 0, np.expm1(wide), wide),
        "Expm1": np.expm1(wide),
        "Softplus": softplus,
        "Mish": wide * np.tanh(softplus),
        "Sinh": np.sinh(wide),
        "Cosh": np.cosh(wide),
        "Swish": wide / (1 + np.exp(-wide)),
    }
    body = " ".join(f"y{op} = {op}(x)" for op in formulas) + " a = Abs(x) yLog1p = Log1p(a)"
    formulas["Log1p"] = np.log1p(np.abs(wide))
    model = make_model(body, {"x": x}, outputs=[f"y{op}" for op in formulas], opset=29)
    for op, got in zip(formulas, compile_model(model).run({"x": x}), strict=True):
        np.testing.assert_allclose(got, formulas[op], rtol=1e-5, err_msg=op)


def test_infinities_and_nan():
    x = f32([-np.inf, np.inf, np.nan])
    cases = Cases()
    for op, expected in {
        "Relu": [0, np.inf, np.nan],
        "LeakyRelu": x,
        "Elu": [-1, np.inf, np.nan],
        "Softplus": [0, np.inf, np.nan],
        "Sigmoid": [0, 1, np.nan],
        "HardSigmoid": [0, 1, np.nan],
        "Sinh": x,
        "Sign": [-1, 1, np.nan],
    }.items():
        cases.add(op, x, expected=f32(expected))
    cases.add("Clip", x, -1.0, 2.0, expected=f32([-1, 2, np.nan]))
    for op in ["IsNaN", "IsInf", "IsInf<detect_positive=0>"]:
        cases.add(op, x)
    for op in COMPARISONS:
        cases.add(op, x, x[:, None])
    cases.check()


def test_broadcasting():
    cases = Cases()
    for op in ["Add", "Sub", "Mul", "Div", "Min", "Max", "Mod<fmod=1>", *COMPARISONS]:
        cases.add(op, rand(2, 1, 9), rand(3, 1, low=0.5))
    cases.add("Add", rand(), rand())
    cases.add("Add", rand(0, 3), rand(1, 3))
    for op in ["Sum", "Mean", "Max"]:
        cases.add(op, rand(5), rand(3, 1), rand(2, 1, 1))
        cases.add(op, rand(5))
    cases.add("Where", booleans(3, 1), rand(2, 1, 5), rand())
    cases.add("PRelu", rand(2, 3, 5), Weight(rand(3, 1)))
    for op in ["And", "Or", "Xor", "Equal"]:
        cases.add(op, booleans(3, 1), booleans(17))
    cases.add("Not", booleans(33))
    cases.check()


def test_either_symbolic_size_may_be_one():
    shapes = {"a": ["n", 3], "b": ["m", 3]}
    model = make_model(
        "s = Add(a, b) y = Mul(s, a)", {"a": rand(2, 3), "b": rand(2, 3)}, shapes=shapes
    )
    artifact = compile_model(model)
    for n, m in [(4, 4), (1, 5), (5, 1), (1, 1), (0, 0)]:
        a, b = rand(n, 3), rand(m, 3)
        np.testing.assert_allclose(artifact.run({"a": a, "b": b})[0], (a + b) * a, rtol=1e-6)
    message = artifact.run_error({"a": rand(2, 3), "b": rand(5, 3)})
    assert "Add_s" in message
    assert "2 is neither 1 nor 5" in message


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers(dtype):
    limits = np.iinfo(dtype)
    a = np.append(integers(15, low=max(limits.min, -99), high=99, dtype=dtype), dtype(limits.max))
    b = np.array([[3], [7], [-4 if limits.min else 4]], dtype)
    cases = Cases()
    for op, function in {
        "Add": np.add,
        "Mul": np.multiply,
        "Div": lambda a, b: (a - np.fmod(a, b)) // b,
        "Mod": np.mod,
        "Mod<fmod=1>": np.fmod,
        "Max": np.maximum,
        "Less": np.less,
        "BitwiseXor": np.bitwise_xor,
    }.items():
        cases.add(op, a, b, expected=function(a, b))
    for op, function in {"Abs": np.abs, "Sign": np.sign, "BitwiseNot": np.invert}.items():
        cases.add(op, a, expected=function(a))
    cases.check()


def test_pow():
    cases = Cases()
    for exponent in [2.0, 3.0, 0.5, -1.0, 1.7, 2]:
        cases.add("Pow", rand(19, low=0.1, high=4), exponent)
    cases.add("Pow", rand(19, low=-4, high=-1), integers(19, low=-3, high=3))
    cases.add("Pow", integers(19), integers(19, low=0, high=5))
    cases.add("Pow", integers(19, dtype=np.int32), integers(19, low=0, high=5))
    cases.add("Pow", integers(19, low=0), f32(2))
    cases.check()


def test_clip():
    cases = Cases()
    cases.add("Clip", rand(9), -0.5, 0.25)
    cases.add("Clip", rand(9), None, f32(0.25))
    cases.add("Clip", rand(9), f32(0.5), f32(-0.5))
    cases.add("Clip", rand(9))
    cases.add("Clip", integers(9), -2, 3)
    cases.check()
    check("y = Clip<min=-0.5>(x)", {"x": rand(9)}, opset=9)


def test_casts():
    types = [np.bool_, np.uint8, np.int32, np.int64, np.float16, np.float32, np.float64]
    cases = Cases()
    for source in types:
        x = np.array([0, 0.5, 1, 2.75, 200]).astype(source)
        for target in types:
            to = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(target))
            cases.add(f"Cast<to={to}>", x, expected=x.astype(target))
    cases.add("Cast<to=6>", f32([-2.75, -0.5]))
    cases.add("CastLike", integers(3), rand(1))
    cases.check(tolerance=0)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 1e-3), (np.float64, 1e-12)])
def test_other_floats(dtype, tolerance):
    x = rand(19, low=-4, high=4, dtype=dtype)
    wide = x.astype(np.float64)
    cases = Cases()
    for op, expected in {
        "Exp": np.exp(wide),
        "Tanh": np.tanh(wide),
        "Sigmoid": 1 / (1 + np.exp(-wide)),
        "Sin": np.sin(wide),
        "Softplus": np.logaddexp(0, wide),
        "Reciprocal": 1 / wide,
    }.items():
        cases.add(op, x, expected=expected.astype(dtype))
    cases.add("Mul", x, x, expected=x * x)
    cases.check(tolerance)


def test_bfloat16():
    x = rand(3, 19)
    narrow = x.astype(onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16))
    weights = narrow.T.copy()
    body = "b = Cast<to=16>(x) m = MatMul(b, w) t = Tanh(m) y = Cast<to=1>(t)"
    expected = np.tanh(f32(narrow) @ f32(weights))
    check(body, {"x": x}, {"w": weights}, expected=[expected], tolerance=2e-2)


def test_dropout_does_nothing():
    cases = Cases()
    cases.add("Dropout", Symbolic(rand(2, 3)), 0.5, outputs=2)
    cases.add("Dropout", rand(2, 3), 0.5, Weight(np.array(False)))
    cases.check()
    check("y = Dropout<ratio=0.5>(x)", {"x": rand(3)}, opset=7)
