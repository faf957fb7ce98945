"""Reductions, normalisations and softmax."""

import numpy as np
import pytest
from cases import Cases, Symbolic, Weight, booleans, integers

from support import check, f32, rand

wraps = pytest.mark.parametrize("wrap", [np.asarray, Symbolic], ids=["static", "symbolic"])

KINDS = ["Sum", "Mean", "Prod", "Min", "Max", "L1", "L2", "SumSquare", "LogSumExp"]


@wraps
def test_reductions(wrap):
    cases = Cases()
    for kind in KINDS:
        cases.add(f"Reduce{kind}", wrap(rand(3, 5, 17)), [-1])
        cases.add(f"Reduce{kind}<keepdims=0>", wrap(rand(3, 2, 9)), [1, 0])
    cases.add("ReduceLogSum", wrap(rand(3, 33, low=0)))
    cases.add("ReduceSum<noop_with_empty_axes=1>", wrap(rand(3, 2)), [])
    cases.add("ReduceMax<keepdims=0>", wrap(rand()))
    cases.check()


def test_axes_as_attributes():
    cases = Cases(opset=11)
    cases.add("ReduceSum<axes=[1]>", rand(2, 3, 4))
    cases.add("ReduceMean<axes=[0,-1], keepdims=0>", rand(2, 3, 4))
    cases.check()


def test_reduction_edges():
    cases = Cases()
    for kind, identity in {"Sum": 0, "Prod": 1, "Max": -np.inf, "LogSumExp": -np.inf}.items():
        cases.add(f"Reduce{kind}", Symbolic(rand(2, 0)), [1], expected=f32([[identity]] * 2))
    cases.add("ReduceLogSumExp", f32([[1000, 999], [-1000, -1001]]), [1])
    cases.add("ReduceMax", f32([1, np.nan, 2]), expected=f32([np.nan]))
    for kind in ["Sum", "Mean", "Prod", "Min", "Max", "L1"]:
        cases.add(f"Reduce{kind}", integers(3, 5, dtype=np.int32), [1])
    for kind in ["Min", "Max"]:
        cases.add(f"Reduce{kind}", booleans(9, 2), [1])
    ones = np.ones(5000, np.float16)
    cases.add("ReduceSum", ones, expected=np.array([5000], np.float16))
    cases.check()


@wraps
def test_argmax_and_cumsum(wrap):
    cases = Cases()
    for op in ["ArgMax", "ArgMin"]:
        cases.add(f"{op}<axis=-1, keepdims=0>", wrap(rand(3, 19)))
        for last in [0, 1]:
            ties = integers(9, 5, low=0, high=2, dtype=np.int32)
            cases.add(f"{op}<select_last_index={last}>", wrap(ties))
    cases.add("CumSum", wrap(integers(2, 9)), 1)
    cases.add("CumSum", wrap(f32([1, 2, np.inf, 3])), 0)
    for flags in ["exclusive=1", "reverse=1", "exclusive=1, reverse=1"]:
        cases.add(f"CumSum<{flags}>", wrap(rand(2, 5, 3)), -2)
    cases.check()


@wraps
@pytest.mark.parametrize("opset", [11, 13])
def test_softmax(opset, wrap):
    cases = Cases(opset)
    for op in ["Softmax", "LogSoftmax<axis=0>", "Softmax<axis=1>", "LogSoftmax<axis=-1>"]:
        cases.add(op, wrap(rand(2, 3, 17, low=-5, high=5)))
    cases.add("Softmax", wrap(f32([[10000, 9999, -np.inf]])))
    cases.check()


@wraps
def test_normalisations(wrap):
    def weights(count, *shape):
        return [Weight(rand(*shape, low=0.5)) for _ in range(count)]

    cases = Cases(opset=23)
    for shape in [(2, 5), (2, 5, 3, 7)]:
        cases.add("BatchNormalization<epsilon=0.01>", wrap(rand(*shape)), *weights(4, 5))
    cases.add("InstanceNormalization", wrap(rand(2, 5, 3, 7)), *weights(2, 5))
    cases.add("GroupNormalization<num_groups=2>", wrap(rand(2, 6, 7)), *weights(2, 6))
    cases.add("LayerNormalization", wrap(rand(2, 3, 33)), *weights(2, 33))
    cases.add("LayerNormalization<axis=1>", wrap(rand(2, 3, 5)), *weights(1, 3, 5), outputs=3)
    cases.add("RMSNormalization<epsilon=0.1>", wrap(rand(2, 3, 17)), *weights(1, 17))
    cases.add("LpNormalization", wrap(f32([[0, 0], [3, 4]])))
    cases.add("LpNormalization<p=1, axis=0>", wrap(rand(3, 5)))
    cases.add("LRN<size=5, alpha=0.5, bias=2.0>", wrap(rand(2, 7, 3, 5)))
    cases.check()


def test_layer_normalisation_far_from_zero():
    x = rand(2, 65) + f32(300)
    wide = x.astype(np.float64)
    expected = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5)
    cases = Cases()
    cases.add("LayerNormalization", x, Weight(np.ones(65, np.float32)), expected=f32(expected))
    cases.check()


def test_integer_mean_whose_sum_overflows():
    inputs = {"x": np.array([[2**30] * 4, [-(2**31)] * 4], np.int32)}
    check("y = ReduceMean<axes=[1]>(x)", inputs, expected=[inputs["x"][:, :1]])


@pytest.mark.parametrize("symbolic", [False, True])
def test_long_means_do_not_drift(symbolic):
    inputs = {"x": np.full((2_000_003, 2), 0.7, np.float32)}
    check(
        "y = ReduceMean(x)  z = ReduceMean<axes=[0]>(x)",
        inputs,
        outputs=("y", "z"),
        shapes={"x": ["n", 2]} if symbolic else None,
        expected=[f32([[0.7]]), f32([[0.7, 0.7]])],
        tolerance=5e-5,
    )
