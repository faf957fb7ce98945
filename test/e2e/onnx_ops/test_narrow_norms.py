"""Norms that are spelled out in float16, on values whose squares it cannot hold."""

import numpy as np
import pytest
from cases import onnx_reference

from support import assert_close, compile_model, count_ops, i64, make_model, rand

MEAN = "ReduceMean<axes=[-1]>"
CENTRE = f"m# = {MEAN}(x)  d# = Sub(x, m#) "
RMS = f"p# = Mul(x, x)  v# = {MEAN}(p#) "
LAYER = CENTRE + f"p# = Pow(d#, two)  v# = {MEAN}(p#)  e# = Add(v#, eps)  r# = Sqrt(e#) "
RECOGNISED = [
    RMS + "r# = Sqrt(v#)  y# = Div(x, r#)",
    RMS + "r# = Sqrt(v#)  n# = Mul(gain, x)  y# = Div(n#, r#)",
    LAYER + "y# = Div(d#, r#)",
]
OTHERS = [
    RMS + "r# = Sqrt(v#)  e# = Add(r#, eps)  y# = Div(x, e#)",
    f"p# = Mul(x, x)  e# = Add(p#, eps)  v# = {MEAN}(e#)  r# = Sqrt(v#)  y# = Div(x, r#)",
    "p# = Mul(x, x)  q# = Mul(eps, p#)  s# = ReduceSum(q#, last)  r# = Sqrt(s#)  y# = Div(x, r#)",
    RMS + "t# = Transpose(v#)  r# = Sqrt(t#)  u# = Transpose(x)  y# = Div(u#, r#)",
    # Keras folds the mean into a shift.
    LAYER + "i# = Div(gain, r#)  a# = Mul(x, i#)  b# = Mul(m#, i#)  y# = Sub(a#, b#)",
    CENTRE + RMS + "q# = Mul(m#, m#)  w# = Sub(v#, q#)  r# = Sqrt(w#)  y# = Div(d#, r#)",
    "p# = Pow(x, whole_two)  s# = ReduceSum(p#, last)  r# = Sqrt(s#)  y# = Div(x, r#)",
    "s# = ReduceSumSquare<axes=[-1], keepdims=0>(x)  u# = Unsqueeze(s#, last)"
    " r# = Sqrt(u#)  y# = Div(x, r#)",
    "l# = ReduceL2<axes=[-1]>(x)  c# = Clip(l#, eps)  z# = Shape(x)  b# = Expand(c#, z#)"
    " y# = Div(x, b#)",
]


def make_norms(spellings, x, gain):
    body = "\n".join(text.replace("#", str(index)) for index, text in enumerate(spellings))
    floats = {"two": 2, "eps": 2**-10, "gain": gain}
    weights = {name: np.array(value, x.dtype) for name, value in floats.items()}
    weights |= {"last": i64([-1]), "whole_two": i64(2)}
    outputs = [f"y{index}" for index in range(len(spellings))]
    return make_model(body, {"x": x}, weights, outputs=outputs, shapes={"x": ["rows", 19]})


@pytest.mark.parametrize("level", ["0", "3"])
def test_inner_values_stay_float32(target_flags, level):
    x = np.float16(rand(4, 19) * [[1], [300], [6e4], [1e-4]])
    gain = rand(19, low=1, high=3, dtype=np.float16)
    wide = np.float64(x)
    expected = onnx_reference(make_norms(RECOGNISED + OTHERS, wide, gain), {"x": wide})
    artifact = compile_model(make_norms(RECOGNISED + OTHERS, x, gain), "-O", level, *target_flags)
    assert_close(artifact.run({"x": x}), [np.float16(y) for y in expected], 2e-3)


@pytest.mark.parametrize("spelling", RECOGNISED)
def test_they_are_still_recognised(spelling):
    ops = count_ops(make_norms([spelling], rand(4, 19, dtype=np.float16), rand(19)))
    assert (ops["norm"], ops["reduce"]) == (1, 0)


def test_a_cast_that_the_model_asks_for_still_rounds():
    body = f"w = Cast<to=1>(x)  p = Mul(w, w)  v = {MEAN}(p)  h = Cast<to=10>(v)  y = Sqrt(h)"
    inputs = {"x": np.float16([[300, -300]])}
    assert np.isinf(compile_model(make_model(body, inputs)).run(inputs)[0]).all()
