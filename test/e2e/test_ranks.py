"""Ranks that depend on a run, and branches that are invalid, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

from support import (
    assert_close,
    compile_error,
    compile_model,
    count_ops,
    f32,
    i64,
    make_model,
    rabbet,
    rand,
    reference,
    save,
    scratch,
)
from test_control_flow import NO, NUMBERS, YES, branches, check_runs, loop


def squeeze_if_one(result, x, axis):
    """What PyTorch writes for `x.squeeze(axis)`."""
    squeezed = branches(f"a = Squeeze({x}, {axis})", f"a = Identity({x})")
    return f"""{result}s = Shape({x})  {result}n = Gather({result}s, {axis})
               {result}c = Equal({result}n, l1)  {result} = {squeezed}({result}c)"""


def test_squeeze_keeps_an_open_size():
    samples = [{"x": rand(1, frames, 4)} for frames in (6, 2, 0)]
    artifact = check_runs("y = Squeeze(x)", samples, shapes={"x": [1, "frames", 4]})
    message = artifact.run_error({"x": rand(1, 1, 4)})
    parts = ["Squeeze_y", "axis 1 of [1, frames, 4] has size 1", "--input-shapes", "frames = 1"]
    assert all(part in message for part in parts), message


def test_a_rank_that_the_model_leaves_open_is_announced():
    model = make_model("y = Squeeze(x)", {"x": rand(2, 1, 5)}, shapes={"x": ["batch", 1, 5]})
    done = rabbet("compile", save(model), "-o", scratch("model.rbt"))
    assert "a run will be refused if" in done.stderr
    assert "the rank of output 'y'" in done.stderr


def test_squeeze_takes_the_declared_rank():
    x = {"x": rand(1, 1, 4)}
    model = make_model("y = Squeeze(x)", x, shapes={"x": ["batch", "frames", 4]})
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", 1, ["n", 4]))
    artifact = compile_model(model)
    for inputs in ({"x": rand(3, 1, 4)}, {"x": rand(1, 5, 4)}):
        assert_close(artifact.run(inputs), reference(model, inputs))
    assert "does not have size 1" in artifact.run_error({"x": rand(2, 2, 4)})


def test_squeeze_takes_the_form_that_is_valid():
    shapes, weights = {"x": ["batch", 4, "frames"]}, {"w": rand(4, 3)}
    body = "u = Squeeze(x)  r = Relu(u)  y = Gemm(r, w)"
    samples = [{"x": rand(2, 4, 1)}, {"x": rand(5, 4, 1)}]
    artifact = check_runs(body, samples, weights, shapes=shapes)
    message = artifact.run_error({"x": rand(2, 4, 3)})
    assert all(part in message for part in ["Squeeze_u", "invalid", "Gemm_y", "frames = 3"])


def test_forms_that_agree_again_both_run():
    """The weights and the shape come after the fork, and stay constants."""
    body = """u = Squeeze(x)  w = Constant<value = float[4,2] {1,2,3,4,5,6,7,8}>()
              p = MatMul(u, w)  s = Shape(p)  rank = Size(s)
              rows = Constant<value = int64[2] {-1, 2}>()  q = Reshape(p, rows)  y = Tanh(q)"""
    samples = [{"x": rand(batch, 4, 1)} for batch in (1, 3)]
    options = {"shapes": {"x": ["batch", 4, 1]}, "outputs": ("y", "rank")}
    artifact = check_runs(body, samples, **options)
    assert artifact.inspect()["outputs"][0]["shape"] == ["batch", 2]
    ops = count_ops(make_model(body, samples[0], **options))
    assert (ops["if"], ops["tanh"]) == (1, 1)


def test_squeeze_of_a_count_from_data():
    body = """n = NonZero(x)  u = Squeeze(n)  g = Gather(x, u)  y = ReduceSum<keepdims=0>(g)"""
    check_runs(body, [{"x": f32(x)} for x in ([0, 2, 0], [1, 0, 3], [0, 0, 0])])


def test_many_independent_squeezes():
    names = [f"x{index}" for index in range(12)]
    body = " ".join(f"y{name} = Squeeze({name})" for name in names)
    shapes = {name: [1, f"n{name}"] for name in names}
    inputs = {name: rand(1, 2 + index) for index, name in enumerate(names)}
    check_runs(body, [inputs], shapes=shapes, outputs=[f"y{name}" for name in names])


def test_more_forms_than_are_tried():
    check_runs("y = Squeeze(x)", [{"x": rand(*[2] * 12)}], shapes={"x": list("abcdefghijkl")})


def voice_detector():
    """As in Silero VAD: each rate has a branch, whose cell takes one frame."""

    def network(p, stride):
        batched = branches(f"a = Identity({p}u)", f"a = Unsqueeze({p}u, l0)")
        return f"""{p}f = Conv<strides=[{stride}]>(x, w{stride})
            {squeeze_if_one(f"{p}u", f"{p}f", "last")}
            {p}s = Shape({p}u)  {p}r = Size({p}s)  {p}b = Equal({p}r, two)  {p}v = {batched}({p}b)
            {p}t = Unsqueeze({p}v, l0)  [cell] "", out = LSTM<hidden_size=3>({p}t, wi, wh)"""

    body = f"fast = Equal(rate, two)  y = {branches(network('p', 8), network('q', 4), 'out')}(fast)"
    weights = {"w8": rand(5, 1, 8), "w4": rand(5, 1, 4), "wi": rand(1, 12, 5), "wh": rand(1, 12, 3)}
    samples = [{"x": rand(2, 1, 8), "rate": i64(2)}, {"x": rand(1, 1, 4), "rate": i64(1)}]
    weights = {**weights, **NUMBERS, "last": i64([-1])}
    return make_model(body, samples[0], weights, shapes={"x": ["batch", 1, "samples"]}), samples


def test_branches_of_which_one_rank_is_valid():
    model, samples = voice_detector()
    artifact = compile_model(model)
    for inputs in samples:
        assert_close(artifact.run(inputs), reference(model, inputs))
    message = artifact.run_error({"x": rand(1, 1, 8), "rate": i64(1)})
    assert all(part in message for part in ["else_branch", "invalid", "LSTM", "samples = 8"])
    assert count_ops(model)["if"] == 1


def test_a_branch_that_pinned_sizes_make_invalid():
    model, samples = voice_detector()
    warning = rabbet("compile", save(model), "-o", scratch("m.rbt"), "--input-shapes", "x:[2,1,8]")
    assert warning.stderr.count("warning:") == 1
    assert "a run that takes its else_branch will fail: node 'cell' (LSTM)" in warning.stderr
    artifact = compile_model(model, "--input-shapes", "x:[2,1,8]")
    assert_close(artifact.run(samples[0]), reference(model, samples[0]))
    message = artifact.run_error({**samples[0], "rate": i64(1)})
    assert all(part in message for part in ["If_y", "else_branch", "(LSTM)"])


def test_branches_of_different_ranks_on_data():
    choice = branches("a = Flatten<axis=0>(x)", "a = Neg(x)")
    body = f"u = {choice}(c)  v = {choice}(c)  p = Add(u, v)  y = ReduceSum<keepdims=0>(p)"
    check_runs(body, [{"x": rand(3), "c": c} for c in (YES, NO)])

    body = f"u = {branches('a = Neg(x)', 'a = Flatten<axis=0>(x)')}(c)  y = Gemm(u, w)"
    artifact = check_runs(body, [{"x": rand(3), "c": NO}], {"w": rand(3, 2)})
    assert "it takes its then_branch" in artifact.run_error({"x": rand(3), "c": YES})


def test_a_rank_that_the_graph_around_decides():
    body = f"u = {branches('a = Squeeze(x)', 'a = Neg(z)')}(c)  y = Gemm(u, w)"
    cases = [(1, YES), (1, NO), (3, NO)]
    samples = [{"x": rand(2, 4, frames), "z": rand(5, 4), "c": c} for frames, c in cases]
    artifact = check_runs(body, samples, {"w": rand(4, 3)}, shapes={"x": [2, 4, "frames"]})
    assert "it takes its then_branch" in artifact.run_error({**samples[2], "c": YES})


def test_a_rank_from_data_that_the_graph_around_decides():
    then = "kept = Compress<axis=2>(x, wanted)  a = Squeeze(kept)"
    body = f"u = {branches(then, 'a = Neg(z)')}(c)  y = Gemm(u, w)"
    cases = [([NO, YES], YES), ([YES, YES], NO)]
    samples = [
        {"x": rand(2, 4, 2), "z": rand(5, 4), "wanted": np.array(k), "c": c} for k, c in cases
    ]
    artifact = check_runs(body, samples, {"w": rand(4, 3)})
    assert "does not have size 1" in artifact.run_error({**samples[1], "c": YES})


@pytest.mark.parametrize("outer", ["c", "always"])
def test_forms_that_agree_again_outside_their_branch(outer):
    ranks = f"a = {branches('b = Unsqueeze(z, l0)', 'b = Neg(z)', 'b')}(c)"
    choice = branches("a = Squeeze(x)" if outer == "c" else ranks, "a = Neg(z)")
    body = f"u = {choice}({outer})  y = ReduceSum<keepdims=0>(u)"
    samples = [{"x": rand(n, 4), "z": rand(4), "c": c} for n in (1, 3) for c in (YES, NO)]
    check_runs(body, samples, {"always": YES}, shapes={"x": ["n", 4]})


def test_a_rank_that_changes_from_trip_to_trip():
    step = f"""more = Identity(go)  {squeeze_if_one("u", "h", "l0")}  s = Shape(u)  rank = Size(s)
               next = Concat<axis=0>(h, h)"""
    body = f'z, y = {loop("float[?, 2] h", "more, next, rank", step)}(two, "", x)'
    check_runs(body, [{"x": rand(n, 2)} for n in (1, 2)], shapes={"x": ["n", 2]})


def test_a_rank_that_a_loop_must_keep():
    step = "more = Identity(go)  u = Squeeze(x)  next = Add(h, u)"
    body = f'y = {loop("h", "more, next", step)}(two, "", start)'
    samples = [{"x": rand(1, 4), "start": rand(4)}]
    check_runs(body, samples, shapes={"x": ["n", 4]})


@pytest.mark.parametrize(
    ("body", "node"),
    [
        (f"y = {branches('a = Gemm(x, x)', 'a = Det(x)')}(c)", "(Gemm)"),
        ("u = Squeeze(x)  r = Relu(u)  y = Conv(r, r)", "Conv_y"),
    ],
)
def test_no_form_is_valid(body, node):
    model = make_model(body, {"x": rand(3), "c": YES}, shapes={"x": ["n"]})
    message = compile_error(model)
    assert node in message
    assert message.count("error:") == 1


def test_a_damaged_weight_in_a_branch_is_refused():
    body = f"y = {branches('a = Add(x, w)', 'a = Neg(x)')}(c)"
    model = make_model(body, {"x": rand(3), "c": NO}, {"w": rand(3)})
    model.graph.initializer[0].raw_data = bytes(4)
    assert "initializer 'w'" in compile_error(model)


def test_deep_nesting_of_branches_of_different_ranks():
    """Each level imports those within it again, which must come to an end."""
    body = "r20 = Identity(x)"
    for depth in range(20, 0, -1):
        other = f"r{depth} = Unsqueeze(x, l0)"
        body = f"t{depth} = {branches(body, other, f'r{depth}')}(c{depth})"
        body += f"  r{depth - 1} = Reshape(t{depth}, all)"
    inputs = {"x": rand(3), **{f"c{depth}": YES for depth in range(1, 21)}}
    model = make_model(body, inputs, {**NUMBERS, "all": i64([-1])}, outputs=("r0",))
    assert "not settled after 10000 tries" in compile_error(model)
