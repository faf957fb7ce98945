"""Ops that reshape, cut, join, pad and pick."""

import itertools

import numpy as np
import pytest
from cases import Cases, Symbolic, Weight, booleans, integers

from support import assert_close, check, compile_model, i64, make_model, rand, reference

wraps = pytest.mark.parametrize("wrap", [np.asarray, Symbolic], ids=["static", "symbolic"])

INT64_MAX = 2**63 - 1


@wraps
def test_reshapes(wrap):
    cases = Cases()
    for shape in [[-1], [0, -1], [4, 0, 2], [-1, 2, 0]]:
        cases.add("Reshape", wrap(rand(2, 3, 4)), shape)
    cases.add("Reshape<allowzero=1>", wrap(rand(3, 0)), [0, 5])
    for axis in [0, -1, 3]:
        cases.add(f"Flatten<axis={axis}>", wrap(rand(2, 3, 4)))
    cases.add("Squeeze", wrap(rand(1, 3, 1)), [-1])
    cases.add("Squeeze", rand(1, 3, 1))
    cases.add("Unsqueeze", wrap(rand(2, 3)), [3, 0, -1])
    cases.add("Transpose", wrap(rand(2, 9, 17)))
    cases.add("Transpose<perm=[0,2,3,1]>", wrap(booleans(2, 3, 5, 9)))
    cases.add("Expand", wrap(rand(3, 1)), [2, 1, 5])
    cases.add("Expand", wrap(rand(2, 3)), [3])
    cases.add("Tile", wrap(rand(2, 3, 2)), [2, 1, 3])
    cases.add("Tile", wrap(rand(2, 3)), [0, 1])
    for mode in ["DCR", "CRD"]:
        cases.add(f'DepthToSpace<blocksize=2, mode="{mode}">', wrap(rand(2, 12, 3, 5)))
    cases.add("SpaceToDepth<blocksize=2>", wrap(rand(2, 3, 4, 6)))
    cases.add("Shape<start=1, end=-1>", wrap(rand(2, 3, 4, 5)))
    cases.add("Size", wrap(rand(2, 3)))
    cases.check()


def test_attributes_of_old_opsets():
    cases = Cases(opset=9)
    cases.add("Squeeze<axes=[0]>", rand(1, 3, 1))
    cases.add("Unsqueeze<axes=[1]>", rand(3))
    cases.add("Slice<starts=[1,-3], ends=[99,-1]>", rand(3, 5))
    cases.add("Split<split=[1,4], axis=1>", rand(3, 5), outputs=2)
    cases.add("Split", rand(6), outputs=3)
    cases.add("Pad<pads=[1,0,0,2], value=1.5>", rand(3, 5))
    cases.check()


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_slice_bounds_at_every_length(step):
    starts, ends = [0, 2, -2, 99, -INT64_MAX], [0, 3, -1, -4, -INT64_MAX - 1]
    bounds = list(itertools.product(starts, [*ends, INT64_MAX if step > 0 else 99]))
    weights = {"axis": i64([0]), "step": i64([step])}
    for i, (start, end) in enumerate(bounds):
        weights |= {f"start{i}": i64([start]), f"end{i}": i64([end])}
    outputs = [f"y{i}" for i in range(len(bounds))]
    body = " ".join(f"y{i} = Slice(x, start{i}, end{i}, axis, step)" for i in range(len(bounds)))
    model = make_model(body, {"x": rand(1)}, weights, outputs=outputs, shapes={"x": ["n"]})
    artifact = compile_model(model)
    for length in [0, 1, 2, 3, 7]:
        inputs = {"x": rand(length)}
        assert_close(artifact.run(inputs), reference(model, inputs), tolerance=0)
    pinned = compile_model(model, "--input-shapes", "x:[7]")
    assert_close(pinned.run(inputs), reference(model, inputs), tolerance=0)


@wraps
def test_joining_and_cutting(wrap):
    cases = Cases()
    cases.add("Concat<axis=-1>", wrap(rand(2, 3)), wrap(rand(2, 0)), Weight(rand(2, 9)))
    cases.add("Concat<axis=0>", wrap(booleans(1, 3)), wrap(booleans(2, 3)))
    cases.add("Split<axis=1>", wrap(rand(2, 9)), [2, 0, 7], outputs=3)
    cases.add("Split<num_outputs=3>", wrap(rand(7, 2)), outputs=3)
    cases.add("Slice", wrap(rand(5, 6, 19)), [1, -1], [4, 0], [0, -1], [2, -1])
    for diagonal in [None, -1, i64(2)]:
        cases.add("Trilu", wrap(rand(2, 4, 5)), diagonal)
    cases.add("Trilu<upper=0>", wrap(booleans(5, 4)))
    cases.check(tolerance=0)


@wraps
def test_pad(wrap):
    cases = Cases()
    for mode in ["constant", "edge", "reflect", "wrap"]:
        cases.add(f'Pad<mode="{mode}">', wrap(rand(2, 4, 9)), [0, 1, 3, 0, 2, 1])
    cases.add("Pad", wrap(rand(4, 5)), [-1, 2, 1, -2], rand())
    cases.add("Pad", wrap(integers(2, 3, 4)), [1, 2], 7, [-2])
    cases.add('Pad<mode="edge">', wrap(rand(5)), [-2, 3])
    cases.add("Pad", wrap(i64([1, 2, 3])), [-4, 2], 7, expected=i64([7]))
    cases.check(tolerance=0)


@wraps
def test_gathers(wrap):
    cases = Cases()
    cases.add("Gather", wrap(rand(5, 9)), wrap(integers(2, 3, low=-5, high=4)))
    cases.add("Gather<axis=1>", wrap(rand(2, 5, 3)), integers(4, low=-5, high=4, dtype=np.int32))
    for index in [1, -1, i64(-2)]:
        cases.add("Gather<axis=-1>", wrap(rand(2, 5)), index)
    cases.add("Gather", wrap(booleans(5)), wrap(integers(0)))
    cases.add("GatherElements<axis=1>", wrap(rand(3, 5)), wrap(integers(2, 9, low=-5, high=4)))
    cases.add("GatherND", wrap(rand(3, 4, 5)), integers(7, 2, low=-3, high=2))
    cases.add("GatherND<batch_dims=1>", wrap(rand(2, 4, 5)), integers(2, 3, 1, low=-4, high=3))
    cases.check(tolerance=0)


def test_constants_and_ranges():
    cases = Cases()
    for value in ["value_float=1.5", "value_ints=[1,-2]", "value=int8[2] {-1, 2}", "value_int=3"]:
        cases.add(f"Constant<{value}>")
    cases.add("ConstantOfShape", [9, 11])
    cases.add("ConstantOfShape<value=bool[1] {1}>", [70])
    cases.add("ConstantOfShape<value=int32[1] {7}>", [])
    for bounds in [(0, 100, 1), (9, -200, -3), (5, 2, 1), (0.5, 3.0, 0.75)]:
        cases.add("Range", *bounds)
    cases.check()


def test_outputs_that_compute_nothing():
    check("y = Identity(x)", {"x": rand(3)}, {"w": rand(9, 9)}, outputs=["y", "x", "w"])
