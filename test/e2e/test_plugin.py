"""Builds the example plugin against the installed package, and uses it from there."""

import re
from pathlib import Path

import pytest

import support
from support import check_model, compile_error, make_model, rabbet, rand, save, tool


@pytest.fixture(scope="module")
def plugin(build_example):
    return f"--load-plugin={build_example('plugin') / 'libexample-plugin.so'}"


@pytest.fixture(autouse=True)
def use_installed_tools(prefix, monkeypatch):
    monkeypatch.setattr(support, "BUILD", prefix)


@pytest.fixture
def inputs():
    return {"x": rand(20, 30)}


@pytest.fixture
def model(inputs):
    return save(make_model("y = Relu(x)", inputs))


def test_its_pass_joins_a_built_in_hook(plugin, model):
    assert "example-limit-tensors" in rabbet("compile", "--print-pipeline", plugin, plugin).stdout
    message = compile_error(model, plugin, "--pass-config", "example-limit-tensors.max-bytes=9")
    assert (
        message == "error: node 'Relu_y' (Relu): its result takes 2400 bytes, but the limit is 9\n"
    )


def test_its_target_gets_flags_and_compiles(plugin, model, inputs):
    assert "-memory-kib=INT" in rabbet("targets", plugin).stdout
    assert "--target-board-memory-kib INT" in rabbet("compile", "--help", plugin).stdout
    artifact = check_model(model, inputs, flags=["--target", "board", plugin])
    assert artifact.inspect()["targets"][0].startswith("board ")
    flags = ["--target-board-memory-kib", "2", plugin, "--target", "board"]
    assert "the limit is 2048" in compile_error(model, *flags)


def test_an_option_of_a_kind_that_is_not_in_the_target_is_refused(plugin, model):
    message = compile_error(model, plugin, "--target", "llvm", "--target-board-memory-kib=2")
    assert "'board', which is not in --target" in message


def test_rabbet_opt_takes_it_too(plugin, model):
    text = rabbet("import", model).stdout
    flags = ["--instrument=trace", "--example-limit-tensors=max-bytes=4000", "--cse", plugin]
    traced = tool("rabbet-opt", *flags, input=text).stderr
    assert traced == "trace: example-limit-tensors\ntrace: cse\n"


def test_ir_for_its_target_needs_it(plugin, model):
    text = rabbet("import", model).stdout
    lowered = tool("rabbet-opt", plugin, "--rabbet-compile=target=board", input=text).stdout
    assert "unknown target 'board'" in compile_error(lowered)
    support.compile_model(lowered, plugin)


@pytest.mark.parametrize("name", ["rabbet", "rabbet-opt"])
def test_a_plugin_for_another_version_is_refused(name, plugin, model, tmp_path):
    version = rabbet("--version").stdout.split()[1]
    other = re.sub(r"\d", "9", version)
    code = Path(plugin.partition("=")[2]).read_bytes()
    # Another version has other functions too.
    code = code.replace(f"{version}\0".encode(), f"{other}\0".encode())
    (tmp_path / "old.so").write_bytes(code.replace(b"_ZN6rabbet", b"_ZN6rebate"))
    words = ["compile", model] if name == "rabbet" else []
    done = tool(name, *words, "--load-plugin=old.so", status=1, cwd=tmp_path, input="")
    assert f"'old.so' was built for Rabbet {other}; rebuild it for {version}" in done.stderr


def test_what_is_no_plugin_is_refused(prefix, model):
    assert "cannot load the plugin" in compile_error(model, "--load-plugin", "missing.so")
    runtime = prefix / "lib" / "librabbet-runtime.so"
    assert "is not a Rabbet plugin" in compile_error(model, "--load-plugin", runtime)
