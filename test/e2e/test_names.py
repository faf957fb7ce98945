"""Names in a model are text, whatever they hold."""

import json
import re

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import rabbet as package
from support import (
    assert_close,
    compile_model,
    make_model,
    rabbet,
    save,
    save_arrays,
    scratch,
    tool,
)

NAMES = [
    "main",
    "rabbet_main",
    "kernel",
    "0",
    "a b/c:0.npy",
    "../up",
    '"quoted" \\ back',
    "*/ } #error x /*",
    "{} {0} %s %n {}",
    "line\nbreak\r\x1b[2J",
    "é 模型 🙂",
    "x" * 5000,
]
TABLE = np.linspace(-1, 1, 100, dtype=np.float32).reshape(20, 5)


def lookups(names):
    """Each name is that of an input, of its size, of two nodes and, with a mark, of the rest."""
    nodes, inputs, outputs, weights = [], [], [], []
    for index, name in enumerate(names):
        inputs.append(helper.make_tensor_value_info(name, TensorProto.INT64, [name]))
        weights.append(numpy_helper.from_array(TABLE + index, f"w{name}"))
        nodes.append(helper.make_node("Gather", [f"w{name}", name], [f"g{name}"], name))
        nodes.append(helper.make_node("Softmax", [f"g{name}"], [f"{name}!"], name))
        outputs.append(helper.make_tensor_value_info(f"{name}!", TensorProto.FLOAT, [name, 5]))
    graph = helper.make_graph(nodes, "*/", inputs, outputs, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def check_lookups(artifact, *flags):
    inputs = {name: np.arange(index + 1) for index, name in enumerate(NAMES)}
    expected = [
        np.exp(TABLE[ids]) / np.exp(TABLE[ids]).sum(1, keepdims=True) for ids in inputs.values()
    ]
    assert_close(artifact.run(inputs, *flags), expected)


@pytest.fixture(scope="module")
def artifact():
    return compile_model(lookups(NAMES))


def test_results_and_npz_keys(artifact):
    check_lookups(artifact)
    outputs = scratch("outputs.npz")
    rabbet("run", artifact.path, "--named-outputs", "-o", outputs)
    assert list(np.load(outputs)) == [f"{name}!" for name in NAMES]


def test_json(artifact):
    description = artifact.inspect()
    # A number is no name for a size: exporters write one where they do not know it.
    assert [(each["name"], *each["shape"]) for each in description["inputs"]] == [
        (name, "0_dim0" if name == "0" else name) for name in NAMES
    ]
    assert {node["name"] for node in description["nodes"]} == set(NAMES)
    profile = json.loads(rabbet("run", artifact.path, "--profile", "--json").stdout)["profile"]
    assert {name for step in profile for name in step["nodes"]} == set(NAMES)


def test_ir_text_and_bytecode(artifact):
    for suffix in ("mlir", "mlirbc"):
        path = scratch(f"model.{suffix}")
        rabbet("import", save(lookups(NAMES)), "-o", path)
        assert compile_model(path).path.read_bytes() == artifact.path.read_bytes()


def test_a_name_is_no_format_for_a_failure(artifact):
    message = artifact.run_error({"{} {0} %s %n {}": np.array([77])}, "--fill-mode", "zeros")
    assert "{0} %s %n" in message and "77" in message


# U+009B starts an escape sequence too.
HOSTILE = "a\nerror: b\r\t\x1b[2J\x9b2J\x7f"
SHOWN = r"a\x0aerror: b\x0d\x09\x1b[2J\xc2\x9b2J\x7f"


def assert_harmless(text):
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f]|\nerror: b", text), text


def test_control_characters_do_not_reach_the_terminal():
    model, broken, unknown = lookups([HOSTILE]), lookups([HOSTILE]), lookups([HOSTILE])
    broken.graph.node[1].attribute.append(helper.make_attribute("axis", 9))
    unknown.graph.node[1].op_type = HOSTILE
    path, compiled = save(model), scratch("model.rbt")
    good, beyond = save_arrays({HOSTILE: np.arange(3)}), save_arrays({HOSTILE: np.array([77])})
    for done in [
        rabbet("compile", path, "-o", compiled, "--dump-offloads", "-"),
        rabbet("compile", save(broken), status=1),
        rabbet("compile", save(unknown), status=1),
        rabbet("compile", path, "--input-shapes", "x:[1]", status=1),
        rabbet("inspect", compiled),
        rabbet("run", compiled),
        rabbet("run", compiled, "--profile", "--print-top", "1"),
        rabbet("run", compiled, "-i", save_arrays({HOSTILE: np.arange(3, dtype=np.int32)})),
        rabbet("run", compiled, "-i", beyond, status=1),
        tool("rabbet-run", compiled, "-i", save_arrays({}), status=1),
    ]:
        assert SHOWN in done.stdout + done.stderr, done.args
        assert_harmless(done.stdout + done.stderr)
    for command in ("inspect", "run"):
        text = rabbet(command, compiled, "--json").stdout
        assert json.loads(text)["outputs"][0]["name"] == f"{HOSTILE}!"
        assert_harmless(text)
    assert_harmless(rabbet("import", path).stdout)
    assert_harmless(rabbet("verify", path, "-i", good).stdout)


def test_control_characters_do_not_reach_reports_on_precision():
    inputs = {"x": np.full((4, 8), 300, np.float32)}
    model = make_model("p = MatMul(x, w) y = Neg(p)", inputs, {"w": inputs["x"].T})
    model.graph.node[0].name = HOSTILE
    flags = [save(model), "--mixed-precision"]
    samples = save_arrays(inputs)
    for done in [
        rabbet("verify", *flags, "-i", samples, status=1),
        rabbet("run", *flags, "--calibration", samples, "--max-error=1e-2"),
    ]:
        assert SHOWN in done.stdout
        assert_harmless(done.stdout + done.stderr)


def test_control_characters_do_not_reach_pythons_messages():
    broken = lookups([HOSTILE])
    broken.graph.node[1].attribute.append(helper.make_attribute("axis", 9))
    model = package.compile(lookups([HOSTILE]))
    assert_harmless(repr(model))
    for call in [
        lambda: package.compile(broken),
        lambda: model.run(None, {}),
        lambda: model.run(["y"], {}),
        lambda: model.run(None, {HOSTILE: np.zeros(1)}),
        lambda: model.run(None, {HOSTILE: np.array([77])}),
    ]:
        with pytest.raises(package.Error, match=r"\\x1b\[2J") as raised:
            call()
        assert_harmless(str(raised.value))


def test_control_characters_do_not_reach_the_errors_of_rabbet_opt():
    path = save(rabbet("import", save(lookups(["x"]))).stdout)
    done = tool("rabbet-opt", path, "--graph-place=pins=x%1B=nothing", status=1)
    assert r"x\x1b" in done.stderr and "\x1b" not in done.stderr


def test_names_that_are_not_utf8():
    path = scratch("model.onnx")
    path.write_bytes(lookups(["caf?"]).SerializeToString().replace(b"caf?", b"caf\xe9"))
    artifact = compile_model(path)
    assert artifact.inspect()["inputs"][0]["name"] == "caf\ufffd"
    assert artifact.run({"caf\ufffd": np.arange(3)})[0].shape == (3, 5)
