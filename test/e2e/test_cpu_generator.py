"""The edges of the CPU's tiles and blocks, for each vector width that runs here."""

import platform

import numpy as np
import pytest

from support import assert_close, check, compile_model, make_model, rand, reference

CPUS = [None, "x86-64", "x86-64-v3"] if platform.machine() == "x86_64" else [None]


@pytest.fixture(params=CPUS)
def target(request):
    return ["--target", f"llvm -mcpu={request.param}"] if request.param else []


def sweep(model, flags, cases):
    """One artifact serves every case, with the same bits on any number of threads."""
    artifact = compile_model(model, *flags)
    for inputs in cases:
        got = artifact.run(inputs, "--threads", 1)
        assert_close(got, reference(model, inputs))
    assert_close(artifact.run(inputs, "--threads", 3), got, tolerance=0)


def test_every_row_count(target):
    weights = {"a": rand(131, 43), "b": rand(131, 600), "bias": rand(43)}
    body = "p = MatMul(x, a)  y = Add(p, bias)  t = Tanh(x)  z = MatMul(t, b)"
    model = make_model(
        body, {"x": rand(1, 131)}, weights, outputs=("y", "z"), shapes={"x": ["rows", 131]}
    )
    sweep(model, target, [{"x": rand(rows, 131)} for rows in [*range(20), 127, 1031]])


def test_attention_lengths(target):
    def inputs(queries, keys):
        mask = np.where(rand(2, queries, keys) < -0.3, -np.inf, rand(2, queries, keys))
        # Rows that see nothing at all, and nothing in the first block of keys.
        mask[0, 0] = mask[1, -1, :-1] = -np.inf
        return {
            "q": rand(2, queries, 21) * 3,
            "k": rand(2, keys, 21),
            "v": rand(2, keys, 13),
            "m": mask.astype(np.float32),
        }

    body = """t = Transpose<perm=[0,2,1]>(k)  s = MatMul(q, t)  a = Add(s, m)  p = Softmax(a)
              n = IsNaN(p)  g = Where(n, zero, p)  y = MatMul(g, v)"""
    shapes = {"q": [2, "s", 21], "k": [2, "t", 21], "v": [2, "t", 13], "m": [2, "s", "t"]}
    model = make_model(body, inputs(1, 1), {"zero": np.float32(0)}, shapes=shapes)
    lengths = [(1, 1), (3, 700), (15, 5), (16, 1), (16, 3), (17, 7), (33, 257), (70, 1030)]
    sweep(model, target, [inputs(*pair) for pair in lengths])


def test_image_sizes(target):
    weights = {"a": rand(43, 35, 3, 3), "b": rand(35, 1, 5, 5), "c": rand(19, 35, 3, 2)}
    body = """y = Conv<pads=[1,1,1,1]>(x, a)  z = Conv<group=35, pads=[2,2,2,2]>(x, b)
              w = Conv<strides=[2,1], pads=[1,0,1,1]>(x, c)"""
    shapes = {"x": ["n", 35, "height", "width"]}
    model = make_model(body, {"x": rand(1, 35, 4, 4)}, weights, outputs="yzw", shapes=shapes)
    sizes = [(1, 1, 1), (2, 2, 3), (1, 4, 13), (3, 9, 5), (1, 61, 47)]
    sweep(model, target, [{"x": rand(n, 35, height, width)} for n, height, width in sizes])


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
def test_winograd_hides_no_special_value(special):
    inputs = {"x": rand(1, 32, 28, 28)}
    inputs["x"][0, 5, 13, 8] = special
    body = "c = Conv<pads=[1,1,1,1]>(x, w)  y = Relu(c)"
    weights = {"w": rand(32, 32, 3, 3)}
    model = make_model(body, inputs, weights)
    (got,) = compile_model(model).run(inputs)
    (direct,) = compile_model(model, "--target-llvm-winograd=false").run(inputs)

    # Only the outputs under the window are touched by the direct algorithm.
    touched = np.zeros(direct.shape, bool)
    with np.errstate(invalid="ignore"):
        touched[0, :, 12:15, 7:10] = special * weights["w"][:, 5, ::-1, ::-1] != -np.inf
    np.testing.assert_array_equal(~np.isfinite(direct), touched)
    assert not np.isfinite(got[touched]).any()
    assert (~np.isfinite(got)).sum() > touched.sum(), "Winograd was not used"
    assert_close([got[np.isfinite(got)]], [direct[np.isfinite(got)]])


def test_winograd_keeps_the_artifact_in_proportion():
    weights = {f"w{i}": rand(128, 128, 3, 3) / 16 for i in range(4)}
    body = "\n".join(f"x{i + 1} = Conv<pads=[1,1,1,1]>(x{i}, w{i})" for i in range(4))
    artifact = check(body, {"x0": rand(1, 128, 28, 28)}, weights, outputs=("x4",))
    size = sum(array.nbytes for array in weights.values())
    assert 2 * size < artifact.path.stat().st_size <= 2.5 * size + 1e6


@pytest.mark.parametrize("queries", [2, 20])
def test_guarded_attention_passes_on_a_nan_value(queries):
    inputs = {"q": rand(queries, 4), "k": rand(4, 3), "v": rand(3, 5), "m": rand(queries, 3)}
    inputs["m"][0] = -np.inf
    inputs["v"][1, 2] = np.nan
    body = """s = MatMul(q, k)  a = Add(s, m)  p = Softmax(a)  n = IsNaN(p)
              g = Where(n, zero, p)  y = MatMul(g, v)"""
    check(body, inputs, {"zero": np.float32(0)})
