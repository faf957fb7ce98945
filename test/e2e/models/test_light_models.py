"""The nine classic networks in the onnx package, which ship with constant weights."""

import math
from pathlib import Path

import onnx
import pytest

from support import assert_close, compile_model, rand, rng, save
from zoo.reference import TOLERANCE, error, reference_session

LIGHT = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
NAMES = [
    "bvlc_alexnet",
    "densenet121",
    "inception_v1",
    "inception_v2",
    "resnet50",
    "shufflenet",
    "squeezenet",
    "vgg19",
    "zfnet512",
]


def random_weight(shape, op, operand):
    """Values that keep the activations near unit size, for an operand of an op."""
    if op in ("Conv", "Gemm") and operand == 1:
        limit = math.sqrt(6 / math.prod(shape[1:]))
        weight = rng.random(shape, "float32")
        weight -= 0.5
        weight *= 2 * limit
        return weight
    if op == "Mul" or (op, operand) == ("BatchNormalization", 4):
        return rand(*shape, low=0.7, high=1.3)
    if (op, operand) == ("BatchNormalization", 1):
        return rand(*shape, low=0.6, high=1.1)
    return rand(*shape, low=-0.2, high=0.2)


def randomize(graph):
    """Puts random initializers in the place of the ConstantOfShape nodes and float initializers."""
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    shapes = {name: array.shape for name, array in constants.items() if array.dtype.kind == "f"}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shapes[node.output[0]] = constants[node.input[0]].tolist()
        graph.node.remove(node)

    users = {name: (node, index) for node in graph.node for index, name in enumerate(node.input)}
    inputs = [value for value in graph.input if value.name not in constants]
    del graph.initializer[:], graph.input[:]
    for name in (name for name in constants | shapes if name in users):
        array = constants.get(name)
        if name in shapes:
            node, operand = users[name]
            shape = shapes[name]
            if node.op_type == "Reshape":
                shape = constants[node.input[1]].tolist()
            if node.op_type in ("Reshape", "Unsqueeze"):
                node, operand = users[node.output[0]]
            array = random_weight(shape, node.op_type, operand).reshape(shapes[name])
        tensor = onnx.numpy_helper.from_array(array, name)
        graph.initializer.append(tensor)
        # Files of this age list their initializers as inputs too.
        inputs.append(onnx.helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))
    graph.input.extend(inputs)


def light_model(name):
    """Returns the path of the network up to its Softmax, with random weights, and its input."""
    model = onnx.load(LIGHT / f"light_{name}.onnx")
    randomize(model.graph)
    if model.graph.node[-1].op_type == "Softmax":
        model.graph.output[0].name = model.graph.node.pop().input[0]
    return save(model), model.graph.input[0].name


@pytest.mark.models
@pytest.mark.parametrize("name", NAMES)
def test_light_model(name):
    model, input_name = light_model(name)
    session = reference_session(model)
    inputs = {input_name: rand(1, 3, 224, 224, low=-2, high=2)}
    expected = session.run(None, inputs)
    # Only an answer that depends on the image says anything about the first layers.
    mirrored = session.run(None, {input_name: inputs[input_name][..., ::-1].copy()})
    assert error(mirrored, expected) > 10 * TOLERANCE

    artifact = compile_model(model)
    assert_close(artifact.run(inputs), expected)
    assert artifact.path.stat().st_size <= 2.5 * model.stat().st_size + 1e6
