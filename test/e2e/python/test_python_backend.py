"""ONNX's standard backend interface."""

import numpy as np
import onnx
import pytest

import rabbet
import rabbet.backend
from support import i64, make_model, rand


def test_inputs_and_outputs_go_by_position_or_by_name():
    a, b, w = rand(3), rand(3), rand(3)
    model = make_model(
        "y = Sub(a, b)  z = Mul(a, w)", {"a": a, "w": w, "b": b}, {"w": w}, outputs="yz"
    )
    prepared = rabbet.backend.prepare(model)
    for outputs in (prepared.run([a, b]), prepared.run({"b": b, "a": a})):
        np.testing.assert_array_equal(outputs[0], a - b)
        np.testing.assert_array_equal(outputs["z"], a * w)
    with pytest.raises(rabbet.InputError, match="takes 2 inputs, not 1"):
        prepared.run(a)


def test_an_axis_is_compiled_in_for_each_value():
    x = rand(2, 3)
    model = make_model("y = ReduceSum<keepdims=0>(x, axes)", {"x": x, "axes": i64([0])})
    prepared = rabbet.backend.prepare(model)
    assert prepared.constant_inputs == ["axes"]
    for axis in (0, 1, 0):
        np.testing.assert_allclose(prepared.run([x, i64([axis])])[0], x.sum(axis), atol=1e-6)
    with pytest.raises(rabbet.InputError, match="input 'axes' is missing"):
        prepared.run({"x": x})
    assert rabbet.backend.prepare(model, constant_inputs={"axes": i64([1])}).run(x)[0].shape == (2,)


def test_run_node():
    x = rand(2, 3, 4)
    node = onnx.helper.make_node("Softmax", ["x"], ["y"])
    [new] = rabbet.backend.run_node(node, [x])
    [old] = rabbet.backend.run_node(node, [x], opset_version=11)
    np.testing.assert_allclose(new.sum(2), 1, rtol=1e-5)
    np.testing.assert_allclose(old.sum((1, 2)), 1, rtol=1e-5)


def test_refusals():
    model = make_model("y = Not(x)", {"x": rand(2)})
    with pytest.raises(rabbet.CompileError, match="it takes booleans"):
        rabbet.backend.prepare(model)
    assert not rabbet.backend.supports_device("CUDA:1")
    with pytest.raises(ValueError, match="target="):
        rabbet.backend.prepare(model, "CUDA")
