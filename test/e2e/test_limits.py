"""Models at and past the limits in docs/onnx.md, and files of over 2 GB."""

import resource

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from support import (
    Artifact,
    check,
    compile_error,
    compile_model,
    f32,
    i64,
    make_model,
    rabbet,
    rand,
    save,
    scratch,
)


def write(contents):
    path = scratch("model.onnx")
    path.write_bytes(contents)
    return path


def field(number, contents):
    """Protobuf's encoding. Its library refuses to nest this deeply."""
    length, digits = len(contents), bytearray()
    while length >= 128:
        digits.append(length % 128 + 128)
        length //= 128
    return bytes([number << 3 | 2, *digits, length]) + contents


def test_rank():
    x = rand(3, *[1] * 61, 2, 5)
    check("t = Transpose(x) y = Add(t, t)", {"x": x}, expected=[x.T * 2])
    reshape = make_model("y = Reshape(x, s)", {"x": rand(1)}, {"s": i64([1] * 65)})
    assert "(Reshape): a tensor has 65 axes, more than the limit of 64" in compile_error(reshape)
    declared = make_model("y = Relu(x)", {"x": rand(1)}, shapes={"x": [1] * 1000})
    assert "input 'x': a tensor has 1000 axes" in compile_error(declared)


def test_node_count():
    model = make_model("y = Relu(x)", {"x": rand(1)}).SerializeToString()
    # A second `graph` field adds to the first.
    many = write(model + field(7, field(1, b"") * 1_000_000))
    assert "more nodes than the limit of 1000000" in compile_error(many)


def nested_ifs(depth):
    """y = If(c) of an If(c) of ... Neg(x); every else-branch gives x."""

    def branch(op, name):
        output = onnx.ValueInfoProto(name=name)
        return helper.make_graph([helper.make_node(op, ["x"], [name])], "g", [], [output])

    graph = branch("Neg", "y0").SerializeToString()
    for level in range(1, depth + 1):
        otherwise = branch("Identity", f"e{level}")
        node = helper.make_node("If", ["c"], [f"y{level}"], else_branch=otherwise)
        then = onnx.AttributeProto(name="then_branch", type=onnx.AttributeProto.GRAPH)
        attribute = then.SerializeToString() + field(6, graph)
        graph = onnx.GraphProto(output=[{"name": f"y{level}"}]).SerializeToString()
        graph += field(1, node.SerializeToString() + field(5, attribute))
    empty = make_model("", {"x": rand(2), "c": np.array(True)}, outputs=())
    return write(empty.SerializeToString() + field(7, graph))


def test_nesting():
    deepest = compile_model(nested_ifs(64))
    for condition, sign in [(True, -1), (False, 1)]:
        [y] = deepest.run({"x": f32([1, 2]), "c": np.array(condition)})
        assert y.tolist() == [sign, 2 * sign]
    for depth in (65, 3000):
        assert "nests graphs deeper than the limit of 64" in compile_error(nested_ifs(depth))


def doublings(count):
    body = " ".join(f"c{n + 1} = Concat<axis=0>(c{n}, c{n})" for n in range(count))
    return f"{body} y = Gather(c{count}, i)"


def repetitions(count):
    body = " ".join(f"t{n} = Tile(c{n}, eight) c{n + 1} = Softmax(t{n})" for n in range(count))
    return f"{body} y = Gather(c{count}, i)"


@pytest.mark.parametrize(
    "body",
    [
        "c = ConstantOfShape(huge) s = Softmax(c) y = Gather(s, i)",
        "n = Squeeze(huge) c = Range(zero, n, one) y = Gather(c, i)",
        doublings(30),
        repetitions(10),
    ],
    ids=["fill", "range", "doublings", "repetitions"],
)
def test_a_huge_constant_is_left_to_the_run(body):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))

    weights = {"huge": i64([2**37]), "zero": i64(0), "one": i64(1), "eight": i64([8])}
    model = make_model("y = Identity(i)", {"i": i64([0])}, {**weights, "c0": rand(100)})
    model.graph.output[0].ClearField("type")
    del model.graph.node[:]
    model.graph.node.extend(onnx.parser.parse_graph(f"g () => () {{ {body} }}").node)
    path = scratch("model.rbt")
    rabbet("compile", save(model), "-o", path, preexec_fn=limit_memory)
    assert path.stat().st_size < 2**28


def test_too_little_memory_is_an_error():
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (2**27, 2**27))

    # Protobuf reads an unknown field into memory too.
    path = write(b"\x08\x08" + field(15, bytes(2**27)))
    done = rabbet("compile", path, status=1, preexec_fn=limit_memory)
    assert done.stderr == "error: there is not enough memory to compile this model\n"


def with_external_table(rows, offset):
    """Looks rows of 256 floats up in a file that is left for the test to write."""
    model = make_model("y = Gather(table, i)", {"i": i64([0, 0])}, {"table": rand(1, 256)})
    table = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(table, "data/table.bin", offset)
    table.ClearField("raw_data")
    table.dims[0] = rows
    path = write(model.SerializeToString())
    path.with_name("data").mkdir()
    return path, path.with_name("data") / "table.bin"


def test_a_weight_of_over_2_gb_from_another_folder():
    rows, offset, last = 2**21 + 3, 2**32, rand(256)
    path, data = with_external_table(rows, offset)
    with data.open("wb") as file:
        file.seek(offset + (rows - 1) * 1024)
        file.write(last.data)
    artifact = scratch("model.rbt")
    rabbet("compile", f"../{path.parent.name}/model.onnx", cwd=artifact.parent)
    [y] = Artifact(artifact).run({"i": i64([rows - 1, 5])})
    np.testing.assert_array_equal(y, [last, np.zeros(256)])


def test_a_file_of_over_2_gb_is_told_to_use_external_data():
    path = save(make_model("y = Relu(x)", {"x": rand(1)}))
    with path.open("r+b") as file:
        file.truncate(2**31 + 1)
    assert "save the model with external data" in compile_error(path)


def test_external_data_is_found_guarded_and_diagnosed():
    path, data = with_external_table(1, 0)
    data.write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "'data/table.bin' is a Git LFS pointer" in compile_error(path)
    data.write_bytes(bytes(1024))
    assert (
        "would overwrite the model's external data"
        in rabbet("compile", path, "-o", data, status=1).stderr
    )
    link = scratch("link.onnx")
    link.symlink_to(path)
    assert compile_model(link).path.read_bytes() == compile_model(path).path.read_bytes()


@pytest.mark.parametrize(
    ("contents", "name"),
    [
        (b"PK\3\4" + bytes(26) + b"archive/data.pkl", "a PyTorch checkpoint"),
        (b"\x80\2\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19.", "a pickle or a PyTorch checkpoint"),
        (b'\x58\0\0\0\0\0\0\0{"w":{"dtype"', "a safetensors file"),
        (b"\x14\0\0\0ORTM", "an ONNX Runtime .ort file"),
        (b"GGUF\3\0\0\0", "a GGUF file"),
        (b"\x89HDF\r\n\x1a\n", "an HDF5 or Keras file"),
        (b"\x1f\x8b\x08\0", "a gzip archive"),
        (b"<!DOCTYPE html>", "a web page"),
        (TensorProto(dims=[1], data_type=1, float_data=[1]).SerializeToString(), "an ONNX tensor"),
    ],
)
def test_another_format_is_named(contents, name):
    assert f"model.onnx' is {name}" in compile_error(write(contents))
