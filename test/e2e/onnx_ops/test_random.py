"""The random ops have the right distributions, and say that they repeat themselves."""

import itertools
import math

import numpy as np

from support import compile_model, f32, make_model, rabbet, rand, save, scratch

COUNT = 200_000
# A true sample's distribution lies further from its source once in about a million times.
LARGEST_GAP = 2.7 / math.sqrt(COUNT)


def draw(body, inputs, outputs="y", **options):
    return compile_model(make_model(body, inputs, outputs=outputs, **options)).run(inputs)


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


def test_the_seed_alone_decides():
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


def test_compiling_warns():
    model = make_model("y = RandomUniformLike(x)", {"x": rand(2)})
    message = rabbet("compile", save(model), "-o", scratch("m.rbt")).stderr
    assert "warning: node 'RandomUniformLike_y'" in message
    assert "the same random numbers" in message


def test_each_trip_of_a_loop_draws_anew():
    inner = f"""Loop<body = c (int64 j, bool g) => (h, q) {{
        h = Identity(g)  q = RandomUniform<shape=[{COUNT}]>() }}>(n, "")"""
    body = f"y = Loop<body = b (int64 i, bool go) => (on, p) {{ on = Identity(go) p = {inner} }}>"
    [y] = draw(f'{body}(n, "")', {"n": np.array(2, np.int64)})
    for a, b in itertools.combinations(y.reshape(4, COUNT), 2):
        assert_uniform(a)
        assert_unrelated(a, b)
