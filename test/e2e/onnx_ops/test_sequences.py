"""Sequences whose length is known at compile time, as PyTorch writes for split and unbind."""

import pytest

from support import check, compile_error, count_ops, i64, make_model, rand

NUMBERS = {"zero": i64(0), "one": i64(1), "three": i64(3), "last": i64(-1), "parts": i64([2, 0, 5])}
SHAPES = {"x": ["batch", 7, "width"]}


def test_split_chunk_and_unbind():
    body = """
        chunks = SplitToSequence<axis=1>(x, three)
        a = SequenceAt(chunks, one)  b = SequenceAt(chunks, last)  c = SequenceLength(chunks)
        uneven = SplitToSequence<axis=-2>(x, parts)
        d = SequenceAt(uneven, one)  e = SequenceAt(uneven, last)
        rows = SplitToSequence<axis=1, keepdims=0>(x)
        f = SequenceAt(rows, three)  g = ConcatFromSequence<axis=-1, new_axis=1>(rows)
        h = SequenceAt(rows, chosen)  i = SequenceAt(chunks, chosen)"""
    inputs = {"x": rand(2, 7, 3), "chosen": i64(-2)}
    check(body, inputs, NUMBERS, outputs="abcdefghi", shapes=SHAPES)


def test_halves_of_a_symbolic_axis():
    body = """
        twice = Concat<axis=2>(x, x)  wave = Sin(twice)
        sizes = Shape(x)  width = Gather(sizes, last)
        halves = SplitToSequence<axis=2>(wave, width)  y = SequenceAt(halves, one)"""
    check(body, {"x": rand(2, 7, 3)}, NUMBERS, shapes=SHAPES)


def test_building_a_list():
    body = """
        sine = Sin(x)  cosine = Cos(x)  both = Concat<axis=1>(sine, x)
        none = SequenceEmpty<dtype=1>()  first = SequenceInsert(none, x)
        a = ConcatFromSequence<axis=0, new_axis=1>(first)
        two = SequenceConstruct(sine, both)  same = Identity(two)
        front = SequenceInsert(same, cosine, zero)  inner = SequenceInsert(front, x, last)
        fewer = SequenceErase(inner, one)  fewest = SequenceErase(fewer)
        b = ConcatFromSequence<axis=1>(fewer)  c = ConcatFromSequence<axis=-1>(fewest)
        d = SequenceLength(two)"""
    check(body, {"x": rand(2, 7, 3)}, NUMBERS, outputs="abcd", shapes=SHAPES)


def test_a_part_is_only_a_slice():
    body = "s = SplitToSequence<axis=1>(x, three)  y = SequenceAt(s, one)"
    assert count_ops(make_model(body, {"x": rand(2, 7, 3)}, NUMBERS)) == {"slice": 1}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("s = SplitToSequence(x, three)  y = SequenceAt(s, zero)", "must be constant; pin"),
        ("s = SequenceConstruct(x)  y = SequenceAt(s, one)", "position 1 is out of range"),
        ("s = SplitToSequence<axis=1>(x, zero)  y = SequenceAt(s, one)", "must be positive"),
        ("f = Flatten(x)  s = SequenceConstruct(x, f)  y = SequenceAt(s, i)", "one type and rank"),
        ("s = SequenceEmpty()  y = ConcatFromSequence<axis=0>(s)", "'s' is empty"),
        ("y = SequenceLength(x)", "'x' must be a sequence"),
        ("s = SequenceConstruct(x)  y = Relu(s)", "sequence"),
        ("y = SequenceConstruct(x)", "sequence"),
    ],
)
def test_refusals(body, message):
    model = make_model(body, {"x": rand(2, 7, 3), "i": i64(0)}, NUMBERS, shapes=SHAPES)
    assert message in compile_error(model)
