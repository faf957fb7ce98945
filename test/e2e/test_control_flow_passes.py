"""Layouts, precision, placement, constants and profiles inside branches and loops."""

import json
import re

import numpy as np
import pytest

from dnnl_support import DNNL, needs_dnnl
from opencl_support import DRIVERS, OPENCL, on_drivers
from support import (
    assert_close,
    compile_model,
    f32,
    i64,
    make_model,
    rabbet,
    rand,
    reference,
    save,
    save_arrays,
)
from test_calibration import calibrate
from test_control_flow import NUMBERS, YES, branches, loop
from test_growing_sequences import uneven
from test_ranks import voice_detector


def refining():
    """A loop of convolutions, on as many images as the data selects."""
    odd = "c1 = Conv<pads=[1,1,1,1]>(r, v)  a = Add(c1, stem)"
    even = "c2 = Conv<pads=[1,1,1,1]>(r, u)  a = Tanh(c2)"
    step = f"""c = Conv<pads=[1,1,1,1]>(h, w)  b = BatchNormalization(c, k, k, k, k)  r = Relu(b)
               m = Mod(i, two)  odd = Equal(m, one)  next = {branches(odd, even)}(odd)
               pooled = GlobalAveragePool(next)  more = Identity(go)"""
    body = f"""early = Conv<pads=[1,1,1,1]>(x, u)  chosen = Compress<axis=0>(early, wanted)
               stem = Conv<pads=[1,1,1,1]>(chosen, v)
               y, means = {loop("h", "more, next, pooled", step)}(trips, "", stem)"""
    weights = {name: rand(8, 8, 3, 3) / 4 for name in "uvw"}
    weights = {**weights, "k": rand(8, low=0.5), **NUMBERS}
    samples = [
        {"x": rand(3, 8, 6, 7), "wanted": np.array(wanted, bool), "trips": i64(trips)}
        for wanted, trips in [([1, 0, 1], 3), ([0, 1, 0], 2), ([1, 1, 1], 1)]
    ]
    return make_model(body, samples[0], weights, outputs=("y", "means")), samples


def check_refining(*flags, tolerance=2e-4):
    """Returns the artifact, and what `inspect` says of each convolution."""
    model, samples = refining()
    artifact = compile_model(model, *flags)
    for inputs in samples:
        assert_close(artifact.run(inputs), reference(model, inputs), tolerance)
    nodes = [node for node in artifact.inspect()["nodes"] if node["op"] == "Conv"]
    assert len(nodes) == 5
    return artifact, nodes


def test_weights_are_packed_once_and_profiles_count_trips():
    artifact, nodes = check_refining()
    assert {node["layout"] for node in nodes} == {"NHWC"}
    inputs = save_arrays(refining()[1][0])
    flags = ["-i", inputs, "--profile", "--json", "--repeat", "1"]
    steps = json.loads(rabbet("run", artifact.path, *flags).stdout)["profile"]
    assert not [step for step in steps if "pack" in step["kernel"]]
    flops = {step["nodes"][0]: step["flops"] for step in steps if step["flops"]}
    assert [flops[name] / flops["Conv_stem"] for name in ("c", "c1", "c2")] == [3, 1, 2]


def test_layout_and_precision():
    _, nodes = check_refining("--desired-layout", "NCHW4c", "--mixed-precision", tolerance=1e-2)
    assert {(node["layout"], node["dtype"]) for node in nodes} == {("NCHW4c", "float16")}


@needs_dnnl
def test_a_library_gets_sizes_from_data():
    _, nodes = check_refining(*DNNL, "--place", "c1=llvm")
    targets = {node["name"]: node["target"] for node in nodes}
    assert targets.pop("c1") == "llvm"
    assert set(targets.values()) == {"dnnl"}


@on_drivers(DRIVERS[0])
def test_a_device_runs_the_bodies(driver):
    _, nodes = check_refining(*OPENCL)
    assert {node["target"] for node in nodes} == {"opencl"}


@on_drivers(DRIVERS[0])
@pytest.mark.parametrize(
    "flags", [pytest.param(DNNL, marks=needs_dnnl), OPENCL], ids=["dnnl", "opencl"]
)
@pytest.mark.parametrize("build", [uneven, voice_detector])
def test_sequences_and_open_ranks_on_other_targets(driver, build, flags):
    model, samples = build()
    artifact = compile_model(model, *flags)
    for inputs in samples:
        assert_close(artifact.run(inputs), reference(model, inputs))


@needs_dnnl
def test_measured_placement(tmp_path, monkeypatch):
    monkeypatch.setenv("RABBET_CACHE_DIR", str(tmp_path))
    body = """y, rows = Scan<num_scan_inputs = 1, body = b (h, p) => (next, row) {
                  m = MatMul(p, w)  next = Add(h, m)  row = Relu(next) }>(start, x)
              s = ReduceSum<keepdims=0>(y, l1)  up = Greater(s, nought)
              kept = Compress<axis=0>(y, up)  z = MatMul(kept, w)"""
    inputs = {"x": rand(5, 4, 16)}
    weights = {"w": rand(16, 16), "start": rand(4, 16), "nought": f32(0), **NUMBERS}
    model = make_model(body, inputs, weights, outputs=("rows", "z"), shapes={"x": ["t", 4, 16]})
    artifact = compile_model(model, *DNNL, "--placement", "measured")
    assert_close(artifact.run(inputs), reference(model, inputs))


def overflowing():
    """One matmul passes 65504, in a branch that only the second trip takes."""
    risky = "big = MatMul(p, v)  n = LayerNormalization(big, unit)  a = MatMul(n, w)"
    step = f"""p = MatMul(h, u)  second = Equal(i, one)
               next = {branches(risky, "a = Tanh(p)")}(second)  more = Identity(go)"""
    body = f"y = {loop('h', 'more, next', step)}(trips, start, x)"
    weights = {"u": rand(16, 16), "v": rand(16, 16) * 3e4, "w": rand(16, 16) / 8}
    weights = {**weights, "unit": np.ones(16, np.float32), **NUMBERS}
    samples = [{"x": rand(4, 16), "trips": i64(trips), "start": YES} for trips in (1, 3)]
    return make_model(body, samples[0], weights), samples


def test_calibration_sees_every_trip():
    artifact, report = calibrate(*overflowing(), 2e-2)
    assert re.findall(r"^  (\w+): its result", report, re.MULTILINE) == ["big"]
    types = {node["name"]: node["dtype"] for node in artifact.inspect()["nodes"]}
    assert (types["big"], types["p"]) == ("float32", "float16")


@pytest.mark.parametrize(("sample", "status"), [(0, 0), (1, 1)])
def test_verify_names_a_node_in_a_branch_in_a_loop(sample, status):
    model, samples = overflowing()
    flags = ["--mixed-precision", "-i", save_arrays(samples[sample])]
    done = rabbet("verify", save(model), *flags, status=status)
    assert ("node 'big' (MatMul): overflow" in done.stdout) == bool(status)
