"""`rabbet run` reads what NumPy writes, and NumPy reads what it writes."""

import zipfile

import numpy as np
import pytest

from support import compile_model, make_model, rabbet, rand, scratch

DTYPES = ["float16", "float32", "float64", "bool"]
DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.fixture(scope="module")
def identity():
    x = np.zeros((2, 3, 5), np.float32)
    return compile_model(make_model("y = Identity(x)", {"x": x})).path


def passed_through(identity, inputs):
    outputs = scratch("outputs.npz")
    rabbet("run", identity, "-i", inputs, "-o", outputs)
    return np.load(outputs)["output_0"]


def refusal(identity, inputs):
    message = rabbet("run", identity, "-i", inputs, status=1).stderr
    assert message.count("\n") == 1
    return message


def save_version_2(file, x):
    np.lib.format.write_array(file, x, version=(2, 0))


def save_with_comment(file, x):
    np.savez(file, x=x)
    with zipfile.ZipFile(file, "a") as archive:
        archive.comment = b"made by a tool"


SAVERS = {
    "compressed": lambda file, x: np.savez_compressed(file, x=x),
    "unnamed": lambda file, x: np.savez(file, x),
    "fortran": lambda file, x: np.savez(file, x=np.asfortranarray(x)),
    "big-endian": lambda file, x: np.savez(file, x=x.astype(">f4")),
    "npy": lambda file, x: np.save(file, x),
    "npy-fortran-big-endian": lambda file, x: np.save(file, np.asfortranarray(x.astype(">f4"))),
    "npy-version-2": save_version_2,
    "comment": save_with_comment,
}


@pytest.mark.parametrize("saver", SAVERS)
def test_reads_what_people_save(identity, saver):
    x, path = rand(2, 3, 5), scratch("inputs")
    with path.open("w+b") as file:
        SAVERS[saver](file, x)
    np.testing.assert_array_equal(passed_through(identity, path), x, strict=True)


def test_reads_zip64(identity, monkeypatch):
    x, path = rand(2, 3, 5), scratch("inputs.npz")
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 1)
        np.savez_compressed(path, x=x)
    assert b"PK\x06\x06" in path.read_bytes()
    np.testing.assert_array_equal(passed_through(identity, path), x)


def test_every_type_and_rank_passes_through():
    shapes = [(), (3,), (2, 0), (2, 3)]
    inputs = {
        f"x{index}": rand(*shapes[index % 4], low=0, high=100).astype(dtype)
        for index, dtype in enumerate(DTYPES)
    }
    body = " ".join(f"y_{name} = Identity({name})" for name in inputs)
    model = make_model(body, inputs, outputs=[f"y_{name}" for name in inputs])
    for got, expected in zip(compile_model(model).run(inputs), inputs.values(), strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{}], object), "holds pickled Python objects"),
        (np.array(["text"]), "has the type '<U4'"),
        (np.zeros(2, np.complex64), "has the type '<c8'"),
        (np.zeros(2, [("a", "f4")]), "has a structured type"),
    ],
)
def test_an_array_of_other_things_is_refused_by_name(identity, array, message):
    path = scratch("inputs.npz")
    np.savez(path, x=array)
    assert f"'x' in '{path}' {message}" in refusal(identity, path)


def test_damaged_files_are_refused(identity):
    path = scratch("inputs.npz")
    assert "No such file" in refusal(identity, path)
    np.savez_compressed(path, x=rand(2, 3, 5))
    whole = path.read_bytes()
    for contents, message in [
        (b"", "is empty"),
        (b"1, 2, 3", "is not an .npz, .npy or ONNX .pb file"),
        (whole[:-30], "is cut short"),
        (whole[:100] + bytes(20) + whole[120:], "is corrupted"),
    ]:
        path.write_bytes(contents)
        assert message in refusal(identity, path)
