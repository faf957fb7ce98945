"""Names in a model are text, whatever they hold."""

import json

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from support import assert_close, compile_model, rabbet, save, scratch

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
    assert [(each["name"], *each["shape"]) for each in description["inputs"]] == [
        (name, name) for name in NAMES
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


def test_control_characters_do_not_reach_the_terminal(artifact):
    broken = lookups(NAMES[-3:-2])
    broken.graph.node[1].attribute.append(helper.make_attribute("axis", 9))
    for done in [
        rabbet("inspect", artifact.path),
        rabbet("run", artifact.path),
        rabbet("run", artifact.path, "--profile"),
        rabbet("compile", save(broken), status=1),
    ]:
        text = done.stdout + done.stderr
        assert "\x1b" not in text and r"\x1b[2J" in text


def test_names_that_are_not_utf8():
    path = scratch("model.onnx")
    path.write_bytes(lookups(["caf?"]).SerializeToString().replace(b"caf?", b"caf\xe9"))
    artifact = compile_model(path)
    assert artifact.inspect()["inputs"][0]["name"] == "caf\ufffd"
    assert artifact.run({"caf\ufffd": np.arange(3)})[0].shape == (3, 5)
