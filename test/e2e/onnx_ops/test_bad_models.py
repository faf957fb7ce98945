"""Every fault in a model file gets one clear message."""

import numpy as np
import onnx
import pytest

from support import check_model, compile_error, i64, make_model, rand, reference, scratch

X = {"x": rand(1, 3, 5, 5)}
WEIGHTS = {"w": rand(4, 3, 3, 3), "v": rand(7), "i": i64([7]), "nine": i64(9)}


def convolution():
    return make_model("c = Conv(x, w) y = Relu(c)", X, {"w": WEIGHTS["w"]})


def assert_refused(model, *parts, flags=()):
    message = compile_error(model, *flags)
    assert message.count("error:") == 1, message
    for part in parts:
        assert part in message


def write(data):
    path = scratch("model.onnx")
    path.write_bytes(data)
    return path


def test_missing_file():
    assert_refused(scratch("absent.onnx"), "absent.onnx", "No such file")


@pytest.mark.parametrize(
    ("data", "diagnosis"),
    [
        (b"", "is empty"),
        (b"<html>Not found</html>", "not an ONNX model"),
        (b"version https://git-lfs", "Git LFS pointer"),
        (b"PK\x03\x04....", "PyTorch"),
        (b"\x1c\0\0\0TFL3....", "TFLite"),
    ],
)
def test_other_files(data, diagnosis):
    assert_refused(write(data), "model.onnx", diagnosis)


def test_file_cut_short():
    data = convolution().SerializeToString()
    for length in [2, 9, len(data) // 2, len(data) - 6, len(data) - 1]:
        assert_refused(write(data[:length]), "cut short")


def test_unsupported_ops_are_listed_together():
    model = make_model("a = StringSplit(x) b = StringSplit(a) c = Relu(b) y = Relu(c)", X)
    model.graph.node[2].domain, model.graph.node[2].op_type = "org.example", "Magic"
    model.opset_import.append(onnx.helper.make_opsetid("org.example", 3))
    assert_refused(
        model,
        "StringSplit (opset 17): nodes 'StringSplit_a', 'StringSplit_b'",
        "org.example.Magic (opset 3)",
    )


@pytest.mark.parametrize("opset", [6, 99])
def test_unsupported_opset(opset):
    model = convolution()
    model.opset_import[0].version = opset
    assert_refused(model, f"opset {opset}", "opsets 7 to")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a = Relu(y) y = Relu(a)", "cycle"),
        ("y = Add(x, ghost)", "'ghost' is not defined"),
        ("a = Relu(x)", "output 'y' is not defined"),
        ("y = Relu(x) y = Neg(x)", "'y' is defined twice"),
        ("y = Add(x)", "input 1 is missing"),
        ("y = Relu(x, x)", "takes at most 1"),
        ("y = Add(x, v)", "[1, 3, 5, 5] and [7] do not broadcast"),
        ("y = Add(v, i)", "float32 and int64"),
        ("y = Sqrt(i)", "takes floats, but 'i' is int64"),
        ("y = Conv(w, x, v)", "the window spans 5"),
        ("y = Conv(x, w, v)", "the bias must have the shape [4]"),
        ("y = Conv<group=2>(x, w)", "take 6 channels"),
        ("y = Conv<strides=[0,1]>(x, w)", "'strides' must be 2 numbers from 1 up"),
        ("y = Conv<strides=2>(x, w)", "must be of type INTS, not INT"),
        ("y = Conv<stride=[2,2]>(x, w)", "'stride' is not supported"),
        ('y = Conv<auto_pad="SAME">(x, w)', "SAME_UPPER"),
        ("p, y = Relu(x)", "output 1 ('y') is not supported"),
        ("y = MatMul(x, v)", "5 columns"),
        ("y = Softmax<axis=4>(x)", "axis 4 is out of range"),
        ("y = Transpose<perm=[0,0,1,2]>(x)", "permutation"),
        ("y = Reshape(x, i)", "75 elements"),
        ("y = Squeeze<axes=[0]>(x)", "not supported in opset 17"),
        ("y = Gather(v, nine)", "index 9 is out of range"),
        ("a, y = Split(v)", "cannot split"),
        ("y = Cast<to=8>(x)", "string is not supported"),
    ],
)
def test_inconsistent_graph(body, message):
    model = make_model("y = Identity(x)", X, WEIGHTS)
    model.graph.output[0].ClearField("type")
    del model.graph.node[:]
    model.graph.node.extend(onnx.parser.parse_graph(f"g () => () {{ {body} }}").node)
    assert_refused(model, message)


def test_errors_name_the_node():
    model = make_model("y = Conv(x, w)", X, {"w": rand(4, 64, 3, 3)})
    assert_refused(model, "node 'Conv_y' (Conv): the weights take 64 channels")


def test_data_of_the_wrong_length():
    model = convolution()
    model.graph.initializer[0].raw_data = bytes(100)
    assert_refused(model, "initializer 'w'", "takes 432 bytes, but its data has 100")
    model.graph.initializer[0].dims[:] = [2**40, 2**40]
    assert_refused(model, "initializer 'w'", "too large")


def test_declared_output_type_contradicts_the_graph():
    model = convolution()
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.INT32
    assert_refused(model, "output 'y'", "int32", "float32")


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ("z:[1]", "its inputs are 'x'"),
        ("w:[1]", "an initializer"),
        ("x:[1,3]", "has the shape [1, 3, 5, 5]"),
        ("x:[1,4,5,5]", "the weights take 3 channels"),
    ],
)
def test_wrong_input_shapes(shapes, message):
    assert_refused(convolution(), message, flags=["--input-shapes", shapes])


def test_untidy_but_sound_model():
    """Unsorted nodes, an unused unsupported one, and weights listed as inputs and as floats."""
    model = convolution()
    expected = reference(model, X)
    model.graph.node.reverse()
    model.graph.node.append(onnx.helper.make_node("StringSplit", ["x"], ["unused"]))
    model.graph.input.append(onnx.helper.make_tensor_value_info("w", 1, [4, 3, 3, 3]))
    model.graph.initializer[0].ClearField("raw_data")
    model.graph.initializer[0].float_data.extend(np.ravel(WEIGHTS["w"]))
    check_model(model, X, expected=expected)


def with_external_data(location, offset=0):
    """Saves the convolution with a reference to weights, but not the weights."""
    model = convolution()
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "data", offset, 432)
    model.graph.initializer[0].external_data[0].value = location
    model.graph.initializer[0].ClearField("raw_data")
    return write(model.SerializeToString())


def test_external_data():
    path = with_external_data("weights.bin", offset=3)
    assert_refused(path, "'weights.bin'", "beside the model")
    data = bytes(3) + WEIGHTS["w"].tobytes()
    path.with_name("weights.bin").write_bytes(data[:-1])
    assert_refused(path, "'weights.bin' is cut short")
    path.with_name("weights.bin").write_bytes(data)
    check_model(path, X, expected=reference(convolution(), X))


def test_external_data_stays_in_the_models_folder():
    outside = scratch("weights.bin")
    outside.write_bytes(WEIGHTS["w"].tobytes())
    for location in [str(outside), f"../{outside.parent.name}/weights.bin", "link"]:
        path = with_external_data(location)
        path.with_name("link").symlink_to(outside)
        assert_refused(path, "outside the model's folder")
