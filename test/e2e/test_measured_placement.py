"""`--placement measured`. Which target wins depends on the machine, so no test asks."""

import json
import platform

import pytest

from devtool.shell import BUILD
from support import check_model, compile_error, compile_model, i64, make_model, rand, save_arrays

PLUGIN = ["--load-plugin", BUILD / "lib/libmock-plugin.so"]
TARGET = [*PLUGIN, "--target", "mock, llvm"]
MEASURED = [*TARGET, "--placement", "measured"]


@pytest.fixture(autouse=True)
def timings(tmp_path, monkeypatch):
    monkeypatch.setenv("RABBET_MODULE_PATH", str(BUILD / "lib"))
    monkeypatch.setenv("RABBET_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "timings"


def chain(length):
    """Returns a model of equal layers with different weights, and inputs for it."""
    body = "".join(
        f"c{i} = Conv<pads=[1,1,1,1]>(x{i}, w{i}) x{i + 1} = Relu(c{i}) " for i in range(length)
    )
    inputs = {"x0": rand(2, 8, 7, 5)}
    weights = {f"w{i}": rand(8, 8, 3, 3) for i in range(length)}
    shapes = {"x0": ["batch", 8, 7, 5]}
    return make_model(body, inputs, weights, outputs=[f"x{length}"], shapes=shapes), inputs


def convolutions(artifact):
    return [node for node in artifact.inspect()["nodes"] if node["op"] == "Conv"]


def test_measures_once_and_replays(timings, tmp_path):
    model, inputs = chain(4)
    plan = tmp_path / "plan.json"
    flags = [*MEASURED, "--placement-threads", "1", "--placement-sizes", "batch=3"]
    first = check_model(model, inputs, flags=[*flags, "--placement-plan", plan])
    for node in convolutions(first):
        assert node["reason"].startswith("measured on 1 thread with batch=3: its layer alone")
        assert node["reason"].count(" ms") == 5
    # One layer, one pair and the whole model.
    assert len(list(timings.iterdir())) == 3

    # The reasons hold the times, so the bytes are equal only if nothing was timed again.
    for again in (flags, [*TARGET, "--placement-plan", plan]):
        assert compile_model(model, *again).path.read_bytes() == first.path.read_bytes()
    message = compile_error(chain(2)[0], *TARGET, "--placement-plan", plan)
    assert "has 4 layers, but the model has 2" in message


def test_made_up_timings_decide(timings):
    model, inputs = chain(1)
    compile_model(model, *MEASURED)
    for seconds, target in (([1.0, 2.0], "mock"), ([2.0, 1.0], "llvm")):
        for file in timings.iterdir():
            file.write_text(json.dumps(seconds))
        artifact = check_model(model, inputs, flags=MEASURED)
        assert [node["target"] for node in convolutions(artifact)] == [target]


def test_pins_hold_and_the_cache_is_optional(timings):
    timings.parent.write_text("a file where the folder should be")
    model, inputs = chain(2)
    pins = ["--place", "Conv_c0=llvm", "--place", "Conv_c1=mock"]
    artifact = check_model(model, inputs, flags=[*MEASURED, *pins])
    assert [node["target"] for node in convolutions(artifact)] == ["llvm", "mock"]


def test_a_size_that_is_tied_to_others_follows_them():
    inputs = {"old": rand(1, 3, 16), "new": rand(1, 2, 16), "mask": rand(1, 5, 16)}
    body = """all = Concat<axis=1>(old, new) a = MatMul(mask, w) b = MatMul(a, w)
              y = Concat<axis=2>(b, all)"""
    shapes = {"old": [1, "cached", 16], "new": [1, "length", 16], "mask": [1, "total", 16]}
    model = make_model(body, inputs, {"w": rand(16, 16)}, shapes=shapes)
    sizes = ["--placement-sizes", "cached=7", "length=1"]
    artifact = check_model(model, inputs, flags=[*MEASURED, *sizes])
    reasons = [node["reason"] for node in artifact.inspect()["nodes"] if node["op"] == "MatMul"]
    assert "with cached=7 length=1 total=8:" in reasons[0]
    artifact = compile_model(model, *MEASURED, "--placement-sizes", "total=9", "length=2")
    assert "with cached=7 length=2 total=9:" in json.dumps(artifact.inspect())
    assert "cannot with" in compile_error(model, *MEASURED, *sizes, "total=3")
    assert "did you mean 'total'" in compile_error(model, *MEASURED, *sizes, "totl=3")


def test_a_mask_that_is_looked_up_covers_the_cache():
    inputs = {"old": rand(1, 3, 16), "new": rand(1, 2, 16), "mask": rand(1, 5, 16)}
    body = """all = Concat<axis=1>(old, new) shape = Shape(all) end = Gather(shape, one)
              positions = Range(zero, end, one) rows = Gather<axis=1>(mask, positions)
              a = MatMul(new, w) y = Concat<axis=1>(a, rows)"""
    shapes = {"old": [1, "cached", 16], "new": [1, "length", 16], "mask": [1, "total", 16]}
    weights = {"w": rand(16, 16), "zero": i64(0), "one": i64(1)}
    artifact = check_model(make_model(body, inputs, weights, shapes=shapes), inputs, flags=MEASURED)
    assert "with cached=128 length=128 total=256:" in json.dumps(artifact.inspect())


def test_follows_calibration_and_layouts():
    model, inputs = chain(1)
    flags = ["--calibration", save_arrays(inputs), "--max-error=1e-2", "--desired-layout=NHWC"]
    artifact = check_model(model, inputs, flags=[*MEASURED, *flags], tolerance=1e-2)
    [node] = convolutions(artifact)
    assert (node["dtype"], node["layout"]) == ("float16", "NHWC")
    assert "measured on" in node["reason"]


def test_a_foreign_target_is_refused():
    other = "x86_64" if platform.machine() == "aarch64" else "aarch64"
    target = f"mock, llvm -mtriple={other}-linux-gnu"
    message = compile_error(chain(1)[0], *MEASURED, "--target", target)
    assert "cannot run here" in message
    assert "--placement-plan" in message
