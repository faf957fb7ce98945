"""That both forms of the device code compute each scalar op on each type, as NumPy does."""

import itertools
import math
import re
import subprocess

import numpy as np
import onnx
import pytest

from opencl_support import OPENCL, assert_valid_spirv, spirv_modules
from support import assert_close, compile_model, i64, make_model, rand, rng
from test_maths import make_inputs, with_bfloat16_digits

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def onnx_type(dtype):
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def compile_for_device(model, *flags):
    artifact = compile_model(model, *OPENCL, *flags)
    assert {node["target"] for node in artifact.inspect()["nodes"]} == {"opencl"}
    assert_valid_spirv(artifact)
    return artifact


def evaluate(groups):
    """Returns the result of each case, which is nodes that give `r`, and the arrays they read.

    A driver takes long over each kernel, so a group's cases, which have one type and length,
    become one. Each gets a stretch of the inputs, in which a `Where` picks its result.
    """
    body, inputs = [], {}
    for group, cases in groups.items():
        for index, (nodes, arrays) in enumerate(cases.values()):
            own, length = f"{group}_{index}", len(arrays["x"])
            inputs |= {f"{name}_{own}": np.tile(x, len(cases)) for name, x in arrays.items()}
            inputs[f"is_{own}"] = np.arange(length * len(cases)) // length == index
            earlier = f"all_{group}_{index - 1}" if index else f"r_{own}"
            body.append(re.sub(r"\b([a-z])\b", rf"\1_{own}", nodes))
            body.append(f"all_{own} = Where(is_{own}, r_{own}, {earlier})")
    names = [f"all_{group}_{len(cases) - 1}" for group, cases in groups.items()]
    model = make_model(" ".join(body), inputs, outputs=names, opset=18)
    outputs = compile_for_device(model).run(inputs)
    return {
        (group, case): part
        for (group, cases), output in zip(groups.items(), outputs, strict=True)
        for case, part in zip(cases, np.split(output, len(cases)), strict=True)
    }


def assert_all_equal(results, wanted):
    assert results.keys() == wanted.keys()
    for case, result in results.items():
        np.testing.assert_array_equal(result, wanted[case], str(case), strict=True)


def erf(x):
    return np.vectorize(math.erf)(x.astype(np.float64))


# A name gives the nodes, the reference, and the error in ulp that OpenCL allows.
FUNCTIONS = {
    "exp": ("Exp(x)", np.exp, 3),
    "log": ("Log(x)", np.log, 3),
    "tanh": ("Tanh(x)", np.tanh, 5),
    "erf": ("Erf(x)", erf, 16),
    "sin": ("Sin(x)", np.sin, 4),
    "cos": ("Cos(x)", np.cos, 4),
    "atan": ("Atan(x)", np.arctan, 5),
    "sqrt": ("Sqrt(x)", np.sqrt, 3),
    "div": ("Div(x, y)", np.divide, 3),
    "pow": ("Pow(x, y)", np.power, 16),
    "fmod": ("Mod<fmod=1>(x, y)", np.fmod, 0),
    "floor": ("Floor(x)", np.floor, 0),
    "ceil": ("Ceil(x)", np.ceil, 0),
    "round": ("Round(x)", np.rint, 0),
    "abs": ("Abs(x)", np.abs, 0),
    "neg": ("Neg(x)", np.negative, 0),
    "max": ("Max(x, y)", np.maximum, 0),
    "min": ("Min(x, y)", np.minimum, 0),
    "relu": ("Relu(x)", lambda x: np.maximum(x, 0), 0),
}


def test_functions_of_floats(driver):
    # All pairs of special values come first.
    x, y = (
        np.concatenate([a[:1444], a[1444::40][:3000]]) for a in make_inputs(np.float32).values()
    )
    cases = {name: (f"r = {node}", {"x": x, "y": y}) for name, (node, _, _) in FUNCTIONS.items()}
    results = evaluate({"f": cases})
    info = np.finfo(np.float32)
    for name, (node, function, ulps) in FUNCTIONS.items():
        operands = [array.astype(np.float64) for array in ([x, y] if ", y" in node else [x])]
        with np.errstate(all="ignore"):
            wanted = function(*operands).astype(np.float32)
        limits = {"rtol": (ulps and ulps + 1) * info.eps, "atol": info.tiny}
        np.testing.assert_allclose(results["f", name], wanted, **limits, err_msg=name)


def test_narrow_floats_are_rounded_to_even(driver):
    x, h = make_inputs(np.float32)["x"], np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    body = """stored = Cast<to=10>(x)  loaded = Cast<to=1>(h)
              a = Cast<to=10>(x)  half = Cast<to=1>(a)  b = Cast<to=16>(x)  brain = Cast<to=1>(b)"""
    inputs = {"x": x, "h": h}
    model = make_model(body, inputs, outputs=["stored", "loaded", "half", "brain"])
    with np.errstate(all="ignore"):
        halves = x.astype(np.float16)
        wanted = [halves, h, halves, with_bfloat16_digits(x.astype(np.float64))]
    for result, array in zip(compile_for_device(model).run(inputs), wanted, strict=True):
        np.testing.assert_array_equal(result, array.astype(result.dtype))


def edges_of(dtype):
    info = np.iinfo(dtype)
    values = [0, 1, 2, 3, 7, -1, -2, -7, info.max, info.max - 1, info.max // 2 + 1, info.min]
    edges = np.array([value for value in values if value >= info.min], dtype)
    return np.concatenate([edges, np.frombuffer(rng.bytes(4 * edges.itemsize), dtype)])


def truncated(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


# On Python's integers; `d` is `y` without zeros, and `s` is a shift within the width.
INTEGER_OPS = {
    "r = Add(x, y)": lambda x, y, d, s: x + y,
    "r = Sub(x, y)": lambda x, y, d, s: x - y,
    "r = Mul(x, y)": lambda x, y, d, s: x * y,
    "r = Div(x, d)": lambda x, y, d, s: truncated(x, d),
    "r = Mod(x, d)": lambda x, y, d, s: x % d,
    "r = Min(x, y)": lambda x, y, d, s: min(x, y),
    "r = Max(x, y)": lambda x, y, d, s: max(x, y),
    "r = Abs(x)": lambda x, y, d, s: abs(x),
    "r = BitwiseXor(x, y)": lambda x, y, d, s: x ^ y,
    "c = Less(x, y)  r = Where(c, d, s)": lambda x, y, d, s: d if x < y else s,
}
UNSIGNED_OPS = {
    'r = BitShift<direction="LEFT">(x, s)': lambda x, y, d, s: x << s,
    'r = BitShift<direction="RIGHT">(x, s)': lambda x, y, d, s: x >> s,
}


@pytest.mark.parametrize("length", [256, 255], ids=["vectors", "scalars"])
def test_integers_wrap_and_keep_their_sign(length, driver):
    groups, wanted = {}, {}
    for dtype in map(np.dtype, INTEGERS):
        edges = edges_of(dtype)
        x, y = (np.resize(a, length) for a in (np.repeat(edges, edges.size), edges))
        arrays = {"x": x, "y": y, "d": y + (y == 0), "s": y % (8 * dtype.itemsize)}
        ops = INTEGER_OPS | (UNSIGNED_OPS if dtype.kind == "u" else {})
        groups[dtype] = {nodes: (nodes, arrays) for nodes in ops}
        for nodes, function in ops.items():
            exact = map(function, *(array.tolist() for array in arrays.values()))
            wanted[dtype, nodes] = np.array([n % 2**64 for n in exact], np.uint64).astype(dtype)
    assert_all_equal(evaluate(groups), wanted)


def values_to_cast(source, to):
    if source.kind in "iu":
        return edges_of(source)
    if source.kind == "f" and to.kind in "iu":
        # A float outside an integer's range has no defined result.
        most = float(np.finfo(source).max)
        low, high = max(np.iinfo(to).min, -most), min(np.iinfo(to).max, most)
        return (np.linspace(low, high, 15) * 0.99).astype(source)
    return np.array([0, -0.0, 0.4, -1.5, 3, np.inf, np.nan, 6e4]).astype(source)


@pytest.mark.parametrize("length", [16, 17], ids=["vectors", "scalars"])
def test_casts_between_all_types(length, driver):
    types = [np.dtype(dtype) for dtype in (*INTEGERS, np.float16, np.float32, bool)]
    groups, wanted = {to: {} for to in types}, {}
    for to, source in itertools.product(types, types):
        x = np.resize(values_to_cast(source, to), length)
        groups[to][source] = (f"r = Cast<to={onnx_type(to)}>(x)", {"x": x})
        with np.errstate(over="ignore"):
            wanted[to, source] = x.astype(to)
    assert_all_equal(evaluate(groups), wanted)


@pytest.mark.parametrize("length", [56, 49], ids=["vectors", "scalars"])
def test_comparisons_and_logic(length, driver):
    special = np.array([0, -0.0, 1, -1, np.inf, -np.inf, np.nan], np.float32)
    x, y = (np.resize(a, length) for a in (np.repeat(special, special.size), special))
    p, q = x > 0, y != 0
    wanted = {
        "r = Equal(x, y)": x == y,
        "r = Less(x, y)": x < y,
        "r = GreaterOrEqual(x, y)": x >= y,
        "r = IsNaN(x)": np.isnan(x),
        "r = IsInf(x)": np.isinf(x),
        "r = And(p, q)": p & q,
        "r = Or(p, q)": p | q,
        "r = Xor(p, q)": p ^ q,
        "r = Not(p)": ~p,
        "r = Equal(p, q)": p == q,
        "r = Where(p, q, p)": p & q,
    }
    cases = {nodes: (nodes, {"x": x, "y": y, "p": p, "q": q}) for nodes in wanted}
    assert_all_equal(evaluate({"b": cases}), {("b", case): r for case, r in wanted.items()})


def test_an_index_past_32_bits_is_refused_by_name(driver):
    inputs = {"x": rand(5, 3), "i": i64([4, -5])}
    model = make_model("y = Gather(x, i)", inputs)
    name = model.graph.node[0].name = 'pick "*/ ??/\\ é #error'
    artifact = compile_for_device(model, "--dump-code", "opencl")
    assert "pick" not in artifact.path.with_suffix(".rbt.opencl").read_text()
    assert_close(artifact.run(inputs), [inputs["x"][[4, -5]]])
    for index in (2**32 + 1, -(2**63)):
        message = artifact.run_error({**inputs, "i": i64([0, index])})
        assert name in message
        assert f"index {index} is out of range for an axis of size 5" in message


def test_dumps_are_the_code_of_the_artifact_and_always_the_same():
    inputs = {"x": rand(1, 8, 9, 7)}
    body = "c = Conv<pads=[1,1,1,1]>(x, w) e = Erf(c) y = Softmax(e)"
    model = make_model(body, inputs, {"w": rand(12, 8, 3, 3)})
    flags = ["--target-opencl-device", "adreno", "--dump-code", "spirv,opencl"]
    first, second = (compile_for_device(model, *flags) for _ in range(2))
    assert first.path.read_bytes() == second.path.read_bytes()
    assert first.path.with_suffix(".rbt.spirv").read_bytes() == spirv_modules(first)[0]
    clang = ["clang-22", "-x", "cl", "-cl-std=CL1.2", "-Werror", "-fsyntax-only"]
    subprocess.run([*clang, first.path.with_suffix(".rbt.opencl")], check=True)
