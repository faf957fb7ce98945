"""The random ops have the right distributions, draw anew on each run, and can be repeated."""

import itertools
import math

import numpy as np
import pytest

from dnnl_support import DNNL, needs_dnnl
from opencl_support import OPENCL
from support import (
    assert_close,
    compile_error,
    compile_model,
    f32,
    i64,
    make_model,
    rabbet,
    rand,
    save,
    save_arrays,
)

COUNT = 200_000
# A true sample's distribution lies further from its source once in about a million times.
LARGEST_GAP = 2.7 / math.sqrt(COUNT)


def draw(body, inputs, outputs="y", **options):
    return compile_model(make_model(body, inputs, outputs=outputs, **options)).run(
        inputs, "--seed", 0
    )


def assert_uniform(sample):
    sample = sample.ravel().astype(np.float64)
    assert np.abs(np.sort(sample) - np.linspace(0, 1, sample.size)).max() < LARGEST_GAP
    assert_unrelated(sample[1:], sample[:-1])


def assert_unrelated(a, b):
    assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 5 / math.sqrt(COUNT)


def test_distributions():
    a, b, c, d = draw(
        f"""a = RandomUniform<shape=[{COUNT}], low=-2.0, high=6.0>()
            b = RandomUniformLike<dtype=11>(x)
            c = RandomNormal<shape=[{COUNT}], dtype=11>()
            d = RandomNormalLike<mean=3.0, scale=0.5>(x)""",
        {"x": rand(COUNT // 8, 8)},
        "abcd",
        shapes={"x": ["n", 8]},
    )
    assert [each.dtype for each in (a, b, c, d)] == ["float32", "float64", "float64", "float32"]
    assert b.shape == d.shape == (COUNT // 8, 8)
    assert_uniform((a + 2) / 8)
    assert_uniform(b)
    for standard in (c, (d - 3) / 0.5):
        assert_uniform((1 + np.vectorize(math.erf)(standard / math.sqrt(2))) / 2)
    assert_unrelated(a, b)
    assert_unrelated(c, d)


def test_bernoulli_and_multinomial():
    odds = f32([[0.1, 0, 0.6, 0.3], [1, 0, 0, 0]])
    with np.errstate(divide="ignore"):
        inputs = {"p": np.broadcast_to(odds, (COUNT, 2, 4)), "logits": np.log(odds) + 7}
    body = f"a = Bernoulli(p)  b = Multinomial<sample_size={COUNT}>(logits)"
    a, b = draw(body, inputs, "ab")
    for shares in (a.mean(0, np.float64), np.eye(4)[b].mean(1)):
        np.testing.assert_allclose(shares, odds, atol=LARGEST_GAP)
        assert (shares[odds == 0] == 0).all()


def test_nodes_with_one_seed_draw_alike():
    inputs = {"x": rand(64)}
    body = "\n".join(
        f"{name} = RandomNormalLike<seed={seed}>(x)"
        for name, seed in zip("abc", (1.0, 1.0, 1.5), strict=True)
    )
    a, b, c = draw(body, inputs, "abc")
    np.testing.assert_array_equal(a, b)
    assert (a != c).all()
    symbolic = draw(body, inputs, "abc", shapes={"x": ["n"]})
    np.testing.assert_allclose(symbolic[0], a, atol=1e-6)


def test_each_trip_of_a_loop_draws_anew():
    inner = f"""Loop<body = c (int64 j, bool g) => (h, q) {{
        h = Identity(g)  q = RandomUniform<shape=[{COUNT}]>() }}>(n, "")"""
    body = f"y = Loop<body = b (int64 i, bool go) => (on, p) {{ on = Identity(go) p = {inner} }}>"
    [y] = draw(f'{body}(n, "")', {"n": np.array(2, np.int64)})
    for a, b in itertools.combinations(y.reshape(4, COUNT), 2):
        assert_uniform(a)
        assert_unrelated(a, b)


def test_nodes_with_one_name_draw_apart():
    model = make_model(
        "a = RandomUniformLike(x)  b = RandomUniformLike(x)", {"x": rand(COUNT)}, outputs="ab"
    )
    for node in model.graph.node:
        node.name = "twin"
    assert_unrelated(*compile_model(model).run({"x": rand(COUNT)}, "--seed", 0))


# All that the ops read is constant, so nothing but the run can make them differ.
EVERY_OP = make_model(
    """a = RandomUniform<shape=[3, 67]>()       b = RandomUniformLike(w)
       c = RandomNormal<shape=[3, 67]>()        d = RandomNormalLike(w)
       e = Bernoulli(w)                         f = Multinomial<sample_size=67>(w)
       g = Dropout(w, "", yes)                  h = MatMul(c, v)
       i = Loop<body = l (int64 t, bool go) => (on, p) {
           on = Identity(go)  p = RandomNormal<shape=[67]>() }>(trips, "")
       j = If<then_branch = t () => (q) { q = RandomUniform<shape=[67]>() },
              else_branch = e () => (r) { r = RandomNormal<shape=[67]>() }>(x)""",
    {"x": np.array(True)},
    {
        "w": np.full((3, 67), 0.5, np.float32),
        "v": np.linspace(-1, 1, 67 * 32, dtype=np.float32).reshape(67, 32),
        "yes": np.array(True),
        "trips": i64(3),
    },
    outputs="abcdefghij",
)


@pytest.fixture(scope="module")
def every_op():
    return compile_model(EVERY_OP)


def assert_each_differs(first, second):
    for index, (a, b) in enumerate(zip(first, second, strict=True)):
        assert (a != b).mean() > 0.2, f"output {index}"


def check_draws(artifact, plain):
    inputs = {"x": np.array(True)}
    assert_each_differs(artifact.run(inputs), artifact.run(inputs))
    seeded = artifact.run(inputs, "--seed", 2**64 - 1, "--threads", 1)
    assert_close(seeded, plain.run(inputs, "--seed", 2**64 - 1))
    assert_each_differs(seeded, artifact.run(inputs, "--seed", 0))


def test_each_run_draws_anew_unless_it_is_seeded(every_op):
    check_draws(every_op, every_op)
    assert [tensor["name"] for tensor in every_op.inspect()["inputs"]] == ["x"]


@pytest.mark.parametrize("flags", [["-O", 0], pytest.param(DNNL, marks=needs_dnnl)], ids=str)
def test_other_builds_draw_the_same(every_op, flags):
    check_draws(compile_model(EVERY_OP, *flags), every_op)


def test_a_device_draws_the_same(every_op, driver):
    artifact = compile_model(EVERY_OP, *OPENCL)
    targets = {node["name"]: node["target"] for node in artifact.inspect()["nodes"]}
    assert targets["RandomNormal_c"] == targets["Dropout_g"] == "opencl"
    check_draws(artifact, every_op)


@pytest.mark.parametrize("seed", ["-1", "1.5", "", str(2**64)])
def test_a_bad_seed_is_refused(every_op, seed):
    message = rabbet("run", every_op.path, f"--seed={seed}", status=2).stderr
    assert "takes a whole number from 0 to 2^64 - 1" in message


def test_verify_and_calibration_give_all_builds_the_same_numbers():
    inputs = {"x": rand(16, 64)}
    body = "n = RandomNormalLike(x)  s = Add(x, n)  m = MatMul(s, w)  r = Relu(m)  y = MatMul(r, w)"
    model = save(make_model(body, inputs, {"w": rand(64, 64)}))
    sample = save_arrays(inputs)
    rabbet("verify", model, "-i", sample, "--max-error", 1e-5)
    artifact = compile_model(model, "--calibration", sample, "--max-error", 1e-2)
    assert "float16" in [node["dtype"] for node in artifact.inspect()["nodes"]]


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64])
def test_dropout_in_training_mode(dtype):
    x = rand(COUNT // 5, 5, dtype=dtype)
    inputs = {"x": x, "ratio": f32(0.2), "on": np.array(True), "off": np.array(False)}
    outputs = draw(
        """a, b = Dropout(x, ratio, on)     c, d = Dropout<seed=3>(x, "", yes)
           e, f = Dropout(x, most, yes)     g, h = Dropout(x, ratio, off)""",
        inputs,
        "abcdefgh",
        weights={"yes": np.array(True), "most": np.array(0.9)},
        shapes={"x": ["n", 5]},
    )
    for y, mask, ratio in zip(outputs[::2], outputs[1::2], (0.2, 0.5, 0.9, 0), strict=True):
        assert (y.dtype, mask.dtype) == (dtype, bool)
        assert abs(1 - mask.mean() - ratio) < LARGEST_GAP
        expected = x.astype(np.float64) * mask / (1 - ratio)
        np.testing.assert_allclose(y, expected, 1e-3 if dtype == np.float16 else 1e-6, 1e-7)
    assert_unrelated(outputs[1], outputs[5])
    np.testing.assert_array_equal(outputs[6], x)


def test_dropout_refuses_a_bad_ratio():
    body, wanted = "y = Dropout(x, ratio, on)", "its ratio must be at least 0 and less than 1"
    inputs, weights = {"x": rand(3)}, {"on": np.array(True)}
    assert wanted in compile_error(make_model(body, inputs, weights | {"ratio": f32(1)}))
    artifact = compile_model(make_model(body, inputs | {"ratio": f32(0)}, weights))
    for ratio in (1, -0.1, np.nan):
        assert wanted in artifact.run_error(inputs | {"ratio": f32(ratio)})
