"""Sequences that pass through loops and branches, against ONNX Runtime."""

import pytest

from support import (
    assert_close,
    compile_error,
    compile_model,
    count_ops,
    f32,
    i64,
    make_model,
    rand,
    reference,
)
from test_control_flow import NO, NUMBERS, YES, branches, check_runs, loop

EMPTY = "start = SequenceEmpty<dtype=1>()"
LAST = {"last": i64(-1)}


def growing(step, start=EMPTY, more="more = Identity(go)"):
    """`step` makes `new` of `old`, from `start` on. The result is `s`."""
    grow = loop("seq(float[]) old", "more, new", f"{step}  {more}")
    return f'{start}  s = {grow}(trips, "", start)  '


ROWS = "row = Gather(x, i)  new = SequenceInsert(old, row)"
# Trip i adds the first lengths[i] columns of x.
UNEVEN = """n = Gather(lengths, i)  end = Unsqueeze(n, l0)  part = Slice(x, l0, end, l1)
            k = Cast<to=1>(i)  moved = Add(part, k)  new = SequenceInsert(old, moved)"""
READERS = """a = ConcatFromSequence<axis=0>(s)  b = ConcatFromSequence<axis=-1>(s)
             c = ConcatFromSequence<axis=1, new_axis=1>(s)  d = SequenceLength(s)
             e = SequenceAt(s, last)  f = SequenceAt(s, at)"""


@pytest.mark.parametrize(
    "start", [EMPTY, "w = Gather(x, last)  v = Neg(w)  start = SequenceConstruct(w, v)"]
)
def test_appending_with_an_early_exit(start):
    body = f"{growing(ROWS, start, 'more = Less(i, stop)')}  {READERS}"
    cases = [(1, 9, 0), (5, 9, -2), (2**63 - 1, 2, 2)]
    samples = [
        {"x": rand(5, rows, 3), "trips": i64(trips), "stop": i64(stop), "at": i64(at)}
        for rows, (trips, stop, at) in enumerate(cases, 1)
    ]
    artifact = check_runs(body, samples, LAST, outputs="abcdef", shapes={"x": [5, "rows", 3]})
    assert "position 7 is out of range" in artifact.run_error({**samples[1], "at": i64(7)})
    assert "so -8 is out of range" in artifact.run_error({**samples[1], "at": i64(-8)})


def test_appending_copies_nothing():
    body = f"{growing(ROWS)}  y = ConcatFromSequence<axis=0>(s)"
    assert "concat" not in count_ops(make_model(body, {"x": rand(5, 4), "trips": i64(3)}))


def test_no_trips():
    x = rand(5, 2, 4)
    inputs = {"x": x, "trips": i64(0)}
    readers = "y = ConcatFromSequence<axis=1>(s)  n = SequenceLength(s)"
    artifact = compile_model(make_model(f"{growing(ROWS)}  {readers}", inputs, outputs="yn"))
    assert_close(artifact.run(inputs), [rand(2, 0), i64(0)])
    start = "w = Gather(x, one)  start = SequenceConstruct(w)"
    check_runs(f"{growing(ROWS, start)}  {readers}", [inputs], outputs="yn")


def uneven():
    readers = """a = ConcatFromSequence<axis=1>(s)  d = SequenceLength(s)  e = SequenceAt(s, last)
                 f = SequenceAt(s, at)  fewer = SequenceErase(s, at)
                 other = SequenceInsert(fewer, x, at)  g = ConcatFromSequence<axis=-2>(other)"""
    body = growing(UNEVEN, "start = SequenceConstruct(x)") + readers
    samples = [
        {"x": rand(rows, 4, 3), "lengths": i64([2, 0, 4, 1]), "trips": i64(trips), "at": i64(at)}
        for rows, trips, at in [(2, 4, 3), (1, 3, 1), (3, 0, 0), (2, 4, -3)]
    ]
    options = {"outputs": "adefg", "shapes": {"x": ["rows", 4, 3]}}
    return make_model(body, samples[0], {**NUMBERS, **LAST}, **options), samples


def test_tensors_of_different_lengths():
    model, samples = uneven()
    artifact = compile_model(model)
    for inputs in samples:
        assert_close(artifact.run(inputs), reference(model, inputs))


def test_lengths_from_data_that_turn_out_equal():
    readers = "a = ConcatFromSequence<axis=0>(s)  b = ConcatFromSequence<axis=2, new_axis=1>(s)"
    inputs = {"x": rand(2, 4), "lengths": i64([3, 3, 1]), "trips": i64(2)}
    artifact = check_runs(f"{growing(UNEVEN)}  {readers}", [inputs], outputs="ab")
    assert_close(artifact.run({**inputs, "trips": i64(0)}), [rand(0, 0), rand(2, 0, 0)])
    assert "differ in size along axis 1" in artifact.run_error({**inputs, "trips": i64(3)})


def test_a_body_that_reads_what_it_added():
    step = """p = SequenceAt(old, last)  q = SequenceAt(old, i)  sum = Add(p, q)
              new = SequenceInsert(old, sum)"""
    body = growing(step, "start = SequenceConstruct(x, x)") + "y = ConcatFromSequence<axis=0>(s)"
    check_runs(body, [{"x": rand(3), "trips": i64(trips)} for trips in (0, 1, 9)], LAST)


def test_two_sequences_and_a_length_that_ends_the_loop():
    step = """row = Gather(x, i)  p2 = SequenceInsert(p, row)  n = Neg(row)
              q1 = SequenceInsert(q, n)  q2 = SequenceInsert(q1, h)  h2 = Add(h, row)
              r2 = SequenceInsert(r, h2)  count = SequenceLength(p2)  more = Less(count, most)"""
    carried = "seq(float[]) p, h, seq(float[]) q, seq(float[]) r"
    grow = loop(carried, "more, p2, h2, q2, r2, count", step)
    body = f"""{EMPTY}  s, z, t, u, counts = {grow}("", yes, start, first, start, start)
               a = ConcatFromSequence<axis=0>(s)  b = ConcatFromSequence<axis=0>(t)
               c = ConcatFromSequence<axis=0>(u)"""
    samples = [{"x": rand(5, 2), "most": i64(most)} for most in (1, 4)]
    check_runs(
        body, samples, {"first": rand(2), "yes": YES}, outputs=("a", "b", "c", "z", "counts")
    )


def test_appending_on_some_trips_and_at_the_front():
    choice = branches("a = SequenceInsert(old, row, zero)", "a = Identity(old)")
    step = f"row = Gather(x, i)  wanted = Less(none, row)  new = {choice}(wanted)"
    body = f"{growing(step)}  y = ConcatFromSequence<axis=0, new_axis=1>(s)"
    samples = [{"x": f32([-1, 2, 3, -4, 5]), "trips": i64(trips)} for trips in (2, 5)]
    check_runs(body, samples, {"none": f32(0)})


def test_nested_loops_share_a_sequence():
    step = "again = Identity(on)  row = Gather(x, j)  longer = SequenceInsert(so_far, row)"
    inner = loop("seq(float[]) so_far", "again, longer", step, trip="j", going="on")
    body = growing(f'new = {inner}(i, "", old)') + "y = ConcatFromSequence<axis=0>(s)"
    check_runs(body, [{"x": rand(5, 2), "trips": i64(trips)} for trips in (2, 5)])


def test_a_list_of_mixed_ranks_that_keeps_its_length():
    step = """p = SequenceAt(old, zero)  q = SequenceAt(old, one)  r = Concat<axis=0>(p, p)
              n = Neg(q)  new = SequenceConstruct(r, n)"""
    body = growing(step, "start = SequenceConstruct(x, z)")
    body += "a = SequenceAt(s, zero)  b = SequenceAt(s, one)"
    samples = [{"x": rand(3), "z": rand(2, 2), "trips": i64(trips)} for trips in (0, 3)]
    check_runs(body, samples, outputs="ab")


def test_walking_over_an_open_axis():
    """PyTorch's `torch.stack([f(row) for row in x.unbind(1)])`."""
    step = "row = SequenceAt(rows, i)  t = Tanh(row)  new = SequenceInsert(old, t)"
    start = f"rows = SplitToSequence<axis=1, keepdims=0>(x)  trips = SequenceLength(rows)  {EMPTY}"
    body = f"{growing(step, start)}  y = ConcatFromSequence<axis=0, new_axis=1>(s)"
    check_runs(body, [{"x": rand(2, n, 3)} for n in (1, 7)], shapes={"x": [2, "n", 3]})


def test_branches_that_give_sequences():
    choice = branches("a = SequenceConstruct(x, z, x)", "a = SequenceConstruct(z)")
    body = f"s = {choice}(c)  y = ConcatFromSequence<axis=1>(s)  n = SequenceLength(s)"
    check_runs(body, [{"x": rand(2, 3), "z": rand(2, 1), "c": c} for c in (YES, NO)], outputs="yn")


def test_a_tensor_that_a_loop_only_appends_to():
    step = (
        "row = Gather(x, i)  new = Concat<axis=0>(old, row, row)  n = Size(old)  on = Identity(go)"
    )
    body = f'y, sizes = {loop("float[?, 2] old", "on, new, n", step)}(trips, "", first)'
    samples = [{"x": rand(4, 3, 2), "first": rand(1, 2), "trips": i64(trips)} for trips in (1, 4)]
    check_runs(body, samples, outputs=("y", "sizes"))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("u = Unsqueeze(x, l0)  new = SequenceInsert(old, u)", "must keep one type and rank"),
        ("new = SequenceAt(old, zero)", "a sequence with float32 [3] becomes float32 [3]"),
    ],
)
def test_refusals(step, message):
    body = growing(step, "start = SequenceConstruct(x)") + "y = SequenceLength(s)"
    assert message in compile_error(make_model(body, {"x": rand(3), "trips": i64(2)}, NUMBERS))
