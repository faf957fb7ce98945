"""If, Loop and Scan, against ONNX Runtime."""

import numpy as np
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

YES, NO = np.array(True), np.array(False)
NUMBERS = {"zero": i64(0), "one": i64(1), "two": i64(2), "l0": i64([0]), "l1": i64([1])}


def branches(then, otherwise, outputs="a"):
    """Both branches name their results alike."""
    return (
        f"If<then_branch = t () => ({outputs}) {{ {then} }},"
        f"   else_branch = e () => ({outputs}) {{ {otherwise} }}>"
    )


def loop(carried, outputs, body, trip="i", going="go"):
    """The first of `outputs` is the condition."""
    inputs = ", ".join(filter(None, [f"int64 {trip}", f"bool {going}", carried]))
    return f"Loop<body = b ({inputs}) => ({outputs}) {{ {body} }}>"


def check_runs(body, samples, weights=None, *, flags=(), **options):
    """Compiles once, and compares each sample's run."""
    model = make_model(body, samples[0], {**NUMBERS, **(weights or {})}, **options)
    artifact = compile_model(model, *flags)
    for inputs in samples:
        assert_close(artifact.run(inputs), reference(model, inputs))
    return artifact


@pytest.mark.parametrize("level", ["0", "3"])
def test_branches_of_different_sizes(level):
    then = "a = Concat<axis=0>(x, r)  b = Identity(x)  d = Identity(w)  f = Relu(r)"
    otherwise = "a = Identity(w)  b = Neg(r)  d = Add(w, w)  f = Flatten<axis=0>(x)"
    body = f"""r = Exp(x)
        u, v, z, unused = {branches(then, otherwise, "a, b, d, f")}(c)
        y = MatMul(u, m)  s = Shape(u)
        direct = {branches("a = Concat<axis=0>(x, x)", "a = Sqrt(r)")}(c)"""
    samples = [{"x": rand(n, 3), "c": c} for n in (4, 0, 1) for c in (YES, NO)]
    check_runs(
        body,
        samples,
        {"w": rand(2, 3), "m": rand(3, 5)},
        outputs=("y", "v", "z", "s", "direct"),
        shapes={"x": ["n", 3]},
        flags=["-O", level],
    )


def test_a_branch_that_is_not_taken_checks_nothing():
    body = f"y = {branches('a = Reshape(x, square)', 'a = Unsqueeze(x, l0)')}(c)"
    samples = [{"x": rand(4), "c": YES}, {"x": rand(5), "c": NO}]
    artifact = check_runs(body, samples, {"square": i64([2, 2])}, shapes={"x": ["n"]})
    assert "cannot reshape [n] (5 elements)" in artifact.run_error({"x": rand(5), "c": YES})


SQUEEZE_IF_ONE = f"""s = Shape(x)  n = Gather(s, zero)  c = Equal(n, one)
    u = {branches("a = Squeeze(x, l0)", "a = Identity(x)")}(c)  y = Relu(u)"""


@pytest.mark.parametrize("rows", [1, 3])
def test_a_known_condition_leaves_one_branch(rows):
    x = rand(rows, 4)
    model = make_model(SQUEEZE_IF_ONE, {"x": x}, NUMBERS)
    assert "if" not in count_ops(model)
    assert_close(compile_model(model).run({"x": x}), [np.maximum(x[0] if rows == 1 else x, 0)])


def test_branches_of_different_ranks_give_an_output_the_usual_one():
    artifact = check_runs(SQUEEZE_IF_ONE, [{"x": rand(3, 4)}], shapes={"x": ["n", 4]})
    message = artifact.run_error({"x": rand(1, 4)})
    assert all(
        part in message for part in ["If_u", "rank of output 'y'", "--input-shapes", "n = 1"]
    )


def test_trip_counts_and_early_exits():
    step = """p = MatMul(h, w)  q = Add(p, x)  next = Tanh(q)  kept = Identity(k)
              row = Mul(next, k)  count = Identity(i)  more = Less(i, last)"""
    outputs = "more, next, kept, row, count"
    body = f"y, same, rows, counts = {loop('h, k', outputs, step)}(trips, start, x, scale)"
    cases = [(5, YES, 9), (1, YES, 9), (40, YES, 2), (2**63 - 1, YES, 300)]
    samples = [
        {"x": rand(2, 19), "trips": i64(trips), "start": start, "last": i64(last)}
        for trips, start, last in cases
    ]
    artifact = check_runs(
        body,
        samples,
        {"w": rand(19, 19) / 8, "scale": rand(19)},
        outputs=("y", "same", "rows", "counts"),
    )
    for trips, start in [(0, YES), (-3, YES), (5, NO)]:
        inputs = {**samples[0], "trips": i64(trips), "start": start}
        y, _, rows, counts = artifact.run(inputs)
        assert_close([y], [inputs["x"]])
        assert (rows.shape, counts.shape) == ((0, 2, 19), (0,))


def test_while_loop_that_swaps_what_it_carries():
    step = "sum = Add(p, q)  old = Identity(q)  more = Less(sum, bound)"
    body = f'y, z = {loop("p, q", "more, old, sum", step)}("", start, zero, one)'
    samples = [{"bound": i64(bound), "start": YES} for bound in (1, 2, 10**15)]
    check_runs(body, samples, outputs=("y", "z"))


def test_caches_that_grow():
    """Greedy decoding: attention over caches that start empty."""
    step = """
        e = Gather(table, token)
        keys2 = Concat<axis=0>(keys, e)  n = Neg(e)  values2 = Concat<axis=0>(values, n)
        kt = Transpose(keys2)  s = MatMul(e, kt)  p = Softmax(s)  o = MatMul(p, values2)
        logits = MatMul(o, head)  token2 = ArgMax<axis=1, keepdims=0>(logits)
        said = Identity(token2)  more = Identity(go)"""
    carried = "token, float[?, 8] keys, float[?, 8] values"
    decode = loop(carried, "more, token2, keys2, values2, said", step)
    body = f'last, y, z, text = {decode}(trips, "", first, empty, empty)'
    weights = {"table": rand(11, 8), "head": rand(8, 11), "empty": rand(0, 8)}
    samples = [{"first": i64([3]), "trips": i64(trips)} for trips in (1, 2, 37)]
    check_runs(body, samples, weights, outputs=("y", "z", "text"))


def test_a_carried_tensor_that_data_shrinks():
    step = """mean = ReduceMean<keepdims=0>(v)  above = Greater(v, mean)  rest = Compress(v, above)
              n = Size(rest)  more = Greater(n, one)"""
    body = f'y, means = {loop("float[?] v", "more, rest, mean", step)}("", start, x)'
    samples = [{"x": rand(n), "start": YES} for n in (1000, 2, 77)]
    check_runs(body, samples, outputs=("y", "means"), shapes={"x": ["n"]})


def test_nested_control_flow():
    """The inner loop's length is the outer one's trip, and it reads all three scopes."""
    inner_step = f"""r = Mod(j, two)  odd = Equal(r, one)  again = Identity(on)
        t2 = {branches("a = Concat<axis=0>(t, x)", "a = Mul(t, scaled)")}(odd)"""
    inner = loop("float[?] t", "again, t2", inner_step, trip="j", going="on")
    step = f"""f = Cast<to=1>(i)  scaled = Cos(f)  v2 = {inner}(i, go, v)
               total = ReduceSum(v2)  more = Identity(go)"""
    body = f'y, totals = {loop("float[?] v", "more, v2, total", step)}(trips, "", x)'
    samples = [{"x": rand(3), "trips": i64(trips)} for trips in (6, 1, 3)]
    check_runs(body, samples, outputs=("y", "totals"))


def test_slices_whose_size_only_the_body_knows():
    step = "row = Gather(x, i)  found = NonZero(row)  more = Identity(go)"
    body = f'y = {loop("", "more, found", step)}(trips, "")'
    x = f32([[1, 0, 2], [0, 3, 4], [5, 6, 7]])
    artifact = check_runs(body, [{"x": x, "trips": i64(2)}])
    assert artifact.run({"x": x, "trips": i64(0)})[0].shape == (0, 1, 0)
    message = artifact.run_error({"x": x, "trips": i64(3)})
    assert all(part in message for part in ["Loop_y", "2 becomes 3 on trip 2"])
    assert "index 3 is out of range" in artifact.run_error({"x": x * 0, "trips": i64(2**40)})


def test_scan_axes_and_directions():
    body = """y, forwards, backwards = Scan<
        num_scan_inputs = 2, scan_input_axes = [1, -1], scan_input_directions = [0, 1],
        scan_output_axes = [0, -1], scan_output_directions = [0, 1],
        body = b (h, p, q) => (next, f, g) {
            m = Mul(h, q)  next = Add(m, p)  f = Relu(next)  g = Neg(next) }>(start, x, z)"""
    samples = [{"x": rand(3, t), "z": rand(3, t)} for t in (5, 1)]
    artifact = check_runs(
        body,
        samples,
        {"start": rand(3)},
        outputs=("y", "forwards", "backwards"),
        shapes={"x": [3, "t"], "z": [3, "u"]},
    )
    empty = artifact.run({"x": rand(3, 0), "z": rand(3, 0)})
    assert [output.shape for output in empty] == [(3,), (0, 3), (3, 0)]
    assert "differ in length: 2 and 3" in artifact.run_error({"x": rand(3, 2), "z": rand(3, 3)})


def test_scan_with_batches_of_their_own_lengths():
    body = """y, sums = Scan<num_scan_inputs = 1, directions = [1],
        body = b (float[2] h, float[2] p) => (float[2] next, float[2] sum) {
            next = Add(h, p)  sum = Identity(next) }>(lengths, start, x)"""
    inputs = {"lengths": i64([4, 2, 1]), "start": rand(3, 2), "x": rand(3, 4, 2)}
    check_runs(body, [inputs], outputs=("y", "sums"), opset=8)


def test_deep_nesting_of_growing_loops():
    """Each level finds that its size changes, which must not double the time."""
    body = "r24 = Concat<axis=0>(v24, x)"
    for depth in range(24, 0, -1):
        step = f"{body}  more{depth} = Identity(go{depth})"
        level = loop(f"v{depth}", f"more{depth}, r{depth}", step, f"i{depth}", f"go{depth}")
        body = f'r{depth - 1} = {level}(one, "", v{depth - 1})'
    inputs = {"v0": rand(2), "x": rand(3)}
    artifact = compile_model(make_model(body, inputs, NUMBERS, outputs=("r0",)))
    assert_close(artifact.run(inputs), [np.concatenate([inputs["v0"], inputs["x"]])])


@pytest.mark.parametrize(
    ("body", "parts"),
    [
        (f'y = {loop("v", "go, v", "")}("", "", x)', ["Loop_y", "never end"]),
        (
            f'y = {loop("v", "go, w", "w = Unsqueeze(v, l0)")}(two, "", x)',
            ["Loop_y", "float32 [3] becomes float32 [1, 3]"],
        ),
        (f'y = {loop("", "go, x", "")}(two, "", x)', ["Loop_y", "must have 3 inputs, not 2"]),
        (f'y = {loop("v", "go", "")}(two, "", x)', ["Loop_y", "must have 2 outputs, not 1"]),
        (f'y = {loop("v", "v, v", "")}(two, "", x)', ["Loop_y", "one boolean"]),
        (f"y = {branches('a = Relu(nowhere)', 'a = Neg(x)')}(c)", ["If_y", "'nowhere'"]),
        (f"y = {branches('a = Relu(y)', 'a = Neg(x)')}(c)", ["If_y", "cycle"]),
        (f"y = {branches('a = Shape(x)', 'a = Neg(x)')}(c)", ["If_y", "int64 [1] and float32"]),
        (f"y = {branches('a = Levitate(x)', 'a = Neg(x)')}(c)", ["unsupported", "Levitate"]),
        ("y = If(c)", ["If_y", "'then_branch' is missing"]),
    ],
)
def test_malformed_control_flow(body, parts):
    message = compile_error(make_model(body, {"x": rand(3), "c": YES}, NUMBERS))
    assert all(part in message for part in parts), message


@pytest.mark.parametrize("passing", ["k2 = Identity(kk)", "k2 = Cast<to=7>(kk)"])
def test_a_carried_size_serves_in_the_loop_and_after_it(passing):
    body = (
        f"""on = Identity(go)  {passing}  s = Slice(p, l0, kk)  r = ReduceSum(s)  q = Add(p, r)"""
    )
    text = f'a, last = {loop("p, kk", "on, q, k2", body)}(two, "", x, k)  y = Slice(a, l0, k)'
    check_runs(text, [{"x": rand(5), "k": i64([k])} for k in (2, 0, -1)])


def test_a_carried_constant_stays_one():
    body = "on = Identity(go)  same = Identity(axes)  r = ReduceSum(p, axes)  q = Add(p, r)"
    text = f'y, last = {loop("p, axes", "on, q, same", body)}(two, "", x, l1)'
    check_runs(text, [{"x": rand(2, 3)}])


def test_the_greatest_of_nothing_makes_no_trips():
    counting = """m = Less(zero, k)  p = Compress(k, m)  a = Abs(p)  n = ReduceMax<keepdims=0>(a)"""
    text = f'{counting}  y = {loop("u", "on, q", "on = Identity(go)  q = Neg(u)")}(n, "", x)'
    check_runs(text, [{"x": rand(3), "k": i64(k)} for k in ([1, 3], [-1, -2])])


def test_an_empty_count_broadcasts_with_a_symbolic_one():
    text = "m = Greater(s, none)  p = Compress(s, m)  u = Unsqueeze(p, l1)  y = Mul(u, x)"
    samples = [{"x": rand(1, 4), "s": f32(s)} for s in ([1, 2, -1], [-1, -1, -1])]
    check_runs(text, samples, {"none": f32(0)}, shapes={"x": ["batch", 4]})


def test_data_wraps_in_a_cast_before_it_is_a_size():
    samples = [{"x": rand(12), "k": i64([k])} for k in (3, 2**32 + 1, 2**63 - 1)]
    check_runs("u = Cast<to=6>(k)  z = Cast<to=6>(l0)  y = Slice(x, z, u)", samples)
