"""Builds the example codegen against the installed package, and runs models through it."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import support
from support import (
    assert_close,
    check,
    compile_error,
    compile_model,
    make_model,
    rabbet,
    rand,
    reference,
    save,
    save_arrays,
    tool,
)

MLP = """
    h = Gemm<transB=1>(x, w1, b1)
    a = Tanh(h)
    p = MatMul(a, w2)
    s = Add(p, b2)
    y = Sigmoid(s)
"""


@pytest.fixture(scope="module")
def built(build_example):
    return build_example("codegen")


@pytest.fixture
def flags(built):
    return ["--load-plugin", built / "libcgen-plugin.so", "--target", "cgen, llvm"]


@pytest.fixture(autouse=True)
def use_installed_tools(prefix, built, monkeypatch):
    monkeypatch.setattr(support, "BUILD", prefix)
    monkeypatch.setenv("RABBET_MODULE_PATH", str(built))


@pytest.fixture
def mlp():
    weights = {"w1": rand(33, 7), "b1": rand(33), "w2": rand(33, 5), "b2": rand(5)}
    return make_model(MLP, {"x": rand(1, 7)}, weights, shapes={"x": ["n", 7]})


def get_targets(artifact):
    return {node["name"]: node["target"] for node in artifact.inspect()["nodes"]}


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_a_whole_model_runs_at_any_batch_size(mlp, flags, level):
    artifact = compile_model(mlp, *flags, level)
    assert set(get_targets(artifact).values()) == {"cgen"}
    for batch in (1, 13):
        inputs = {"x": rand(batch, 7)}
        assert_close(artifact.run(inputs, "--threads=3"), reference(mlp, inputs))
    assert artifact.run({"x": rand(0, 7)})[0].shape == (0, 5)


def test_folded_weights_are_bound_and_held_only_in_the_blob(mlp, flags):
    imported = rabbet("import", save(mlp)).stdout
    lowered = tool("rabbet-opt", *flags[:2], "--rabbet-to-tir=target=cgen", input=imported).stdout
    assert "tir.compiled_region @cgen_0 : (tensor<?x7xf32>) -> tensor<?x5xf32>" in lowered
    assert "tir.weight" not in lowered
    assert "tir.call" not in lowered
    inputs = {"x": rand(3, 7)}
    assert_close(compile_model(lowered, *flags[:2]).run(inputs), reference(mlp, inputs))


def test_regions_alternate_with_the_host(flags):
    body = """
        p = MatMul(x, w)
        r = Relu(p)
        s = Softmax(r)
        q = MatMul(s, w)
        m = Mul(q, scale)
        d = Sub(m, r)
        y = Cos(d)
        again = Identity(r)
        host = MatMul(y, w)
    """
    inputs = {"x": rand(2, 3, 11), "scale": rand(2, 3, 1)}
    artifact = check(
        body,
        inputs,
        {"w": rand(11, 11)},
        outputs=["y", "p", "r", "again", "host"],
        shapes={"x": ["n", "m", 11], "scale": ["n", "m", 1]},
        flags=[*flags, "--place", "MatMul_host=llvm"],
    )
    description = artifact.inspect()
    assert [len(module["blobs"]) for module in description["modules"]] == [2]
    nodes = {node["name"]: node for node in description["nodes"]}
    assert nodes["Sub_d"]["target"] == "cgen"
    assert "it has no softmax" in nodes["Softmax_s"]["reason"]


def test_sizes_are_checked_before_a_region_runs(flags):
    inputs = {"x": rand(2, 6), "k": rand(6, 3)}
    body = "r = Reshape(x, shape) y = MatMul(r, k)"
    weights = {"shape": support.i64([-1, 6])}
    artifact = check(body, inputs, weights, shapes={"x": ["n", "m"]}, flags=flags)
    assert get_targets(artifact)["MatMul_y"] == "cgen"
    assert "Reshape" in artifact.run_error({**inputs, "x": rand(2, 5)})


def test_the_profile_has_the_modules_parts(mlp, flags):
    command = ["run", compile_model(mlp, *flags).path, "-i", save_arrays({"x": rand(4, 7)})]
    (step,) = json.loads(rabbet(*command, "--profile", "--json").stdout)["profile"]
    assert step["kernel"] == "cgen_0"
    assert {"Gemm_h", "Sigmoid_y"} <= set(step["nodes"])
    assert step["flops"] == 2 * 4 * (7 * 33 + 33 * 5)
    assert set(step["parts"]) == {"matmul", "add", "tanh", "sigmoid"}
    assert "  matmul" in rabbet(*command, "--profile").stdout


def test_threads_share_a_model_in_python(mlp, flags):
    import rabbet as package

    model = package.load(compile_model(mlp, *flags).path, threads=2)
    feeds = [{"x": rand(1 + index % 9, 7)} for index in range(40)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda feed: model.run(None, feed)[0], feeds))
    everything = {"x": np.concatenate([feed["x"] for feed in feeds])}
    assert_close([np.concatenate(results)], reference(mlp, everything))


def test_a_missing_module_says_how_to_get_it(mlp, flags, built, prefix, tmp_path, monkeypatch):
    artifact, inputs = compile_model(mlp, *flags), {"x": rand(2, 7)}
    monkeypatch.delenv("RABBET_MODULE_PATH")
    message = artifact.run_error(inputs)
    for part in ("runtime module 'cgen'", "examples/codegen", "RABBET_MODULE_PATH"):
        assert part in message
    assert "the runtime module 'cgen'" in rabbet("inspect", artifact.path).stdout

    # Beside the runtime, it needs no variable.
    shutil.copytree(prefix / "bin", tmp_path / "bin")
    (tmp_path / "lib").mkdir()
    shutil.copy(built / "librabbet-module-cgen.so", tmp_path / "lib")
    monkeypatch.setattr(support, "BUILD", tmp_path)
    assert_close(artifact.run(inputs), reference(mlp, inputs))


def test_an_artifact_with_no_region_needs_no_module(flags, monkeypatch):
    monkeypatch.delenv("RABBET_MODULE_PATH")
    assert check("y = Sin(x)", {"x": rand(3)}, flags=flags).inspect()["modules"] == []


def test_a_failure_of_the_codegen_is_an_error(mlp, flags):
    message = compile_error(mlp, *flags, "--target-cgen-cc=no-such-compiler")
    assert "there is no 'no-such-compiler'" in message


def test_the_runtime_half_holds_no_llvm(built):
    needed = subprocess.check_output(["ldd", built / "librabbet-module-cgen.so"], text=True)
    assert "libc.so" in needed
    assert not any(name in needed for name in ("LLVM", "MLIR", "librabbet"))
