"""Every way into a model takes the same files, converts alike and refuses alike."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import rabbet as package
from support import (
    Artifact,
    assert_close,
    compile_error,
    compile_model,
    make_model,
    rabbet,
    rand,
    save,
    save_arrays,
    scratch,
)

TABLE = np.linspace(-1, 1, 40, dtype=np.float32).reshape(8, 5)
X, IDS = TABLE[:3] * 2, np.array([7, 0, 3])
MODEL = make_model("g = Gather(w, ids) y = Add(g, x)", {"x": X, "ids": IDS}, {"w": TABLE})
EXPECTED = [TABLE[IDS] + X]
NOTES = [
    "input 'x' is float64; converting it to float32",
    "input 'ids' is int32; converting it to int64",
]
OTHER_TYPES = {"x": X.astype(np.float64), "ids": IDS.astype(np.int32)}

DTYPES = [np.dtype(name) for name in ["float16", "float32", "float64", "bool"]]
DTYPES += [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES += [np.dtype(ml_dtypes.bfloat16)]


@pytest.fixture(scope="module")
def artifact():
    return compile_model(MODEL)


@pytest.fixture(scope="module")
def identities():
    """Passes on an input of each type, which is named after it."""
    inputs = {f"x_{dtype}": np.zeros(1, dtype) for dtype in DTYPES}
    body = " ".join(f"y{name} = Identity({name})" for name in inputs)
    shapes = {name: [f"n{name}"] for name in inputs}
    return compile_model(make_model(body, inputs, outputs=[f"y{x}" for x in inputs], shapes=shapes))


def run_on(artifact, path, *flags):
    outputs = scratch("outputs.npz")
    done = rabbet("run", artifact.path, "-i", path, "-o", outputs, *flags)
    return list(np.load(outputs).values()), done.stderr


def save_test_data(tensors, folder=None):
    folder = folder or scratch("test_data_set_0")
    folder.mkdir(parents=True)
    for index, tensor in enumerate(tensors):
        onnx.save_tensor(tensor, folder / f"input_{index}.pb")
    onnx.save_tensor(numpy_helper.from_array(EXPECTED[0], "y"), folder / "output_0.pb")
    return folder


def extremes(dtype):
    if dtype.kind in "iu":
        return np.array([np.iinfo(dtype).min, 1, np.iinfo(dtype).max], dtype)
    return np.array([0, -1.5, np.inf]).astype(dtype)


@pytest.mark.parametrize("raw", [True, False])
def test_onnx_tensors_of_every_type(identities, raw):
    arrays = [extremes(dtype) for dtype in DTYPES]
    tensors = [numpy_helper.from_array(array) for array in arrays]
    if not raw:
        tensors = [
            helper.make_tensor("", tensor.data_type, array.shape, array)
            for tensor, array in zip(tensors, arrays, strict=True)
        ]
    assert all(tensor.HasField("raw_data") == raw for tensor in tensors)
    outputs, notes = run_on(identities, save_test_data(tensors))
    assert [output.tobytes() for output in outputs] == [array.tobytes() for array in arrays]
    assert notes == ""


def test_named_tensors_go_by_name_and_not_by_order(artifact):
    folder = save_test_data([numpy_helper.from_array(IDS, "ids"), numpy_helper.from_array(X, "x")])
    assert_close(run_on(artifact, folder)[0], EXPECTED)
    outputs, _ = run_on(artifact, folder / "input_0.pb", "--fill-mode", "zeros")
    assert_close(outputs, [TABLE[IDS]])


def test_bad_tensor_files(artifact):
    whole, path = numpy_helper.from_array(X, "x").SerializeToString(), scratch("x.pb")
    external = onnx.TensorProto(dims=[1], data_type=1, external_data=[{"key": "location"}])
    for contents, message in [
        (whole[:-1], "is cut short"),
        (onnx.TensorProto(dims=[2], data_type=1, float_data=[1]), "4 bytes do not make float32[2]"),
        (onnx.TensorProto(dims=[-1], data_type=1), "do not make float32[-1]"),
        (onnx.TensorProto(dims=[1] * 65, data_type=1), "more than 64 axes"),
        (helper.make_tensor("x", onnx.TensorProto.STRING, [1], [b"a"]), "element type 8"),
        (external, "does not hold its own elements"),
        (numpy_helper.from_array(X), "holds one unnamed array, but the model takes 'x', 'ids'"),
        (MODEL, "is not an .npz, .npy or ONNX .pb file"),
        (b"version https://git-lfs.github.com/spec/v1", "`git lfs pull`"),
        (b"\x80\x04\x95", "is a pickle"),
    ]:
        path.write_bytes(contents if isinstance(contents, bytes) else contents.SerializeToString())
        assert message in rabbet("run", artifact.path, "-i", path, status=1).stderr
    assert "without input_0.pb" in rabbet("run", artifact.path, "-i", path.parent, status=1).stderr


def test_other_types_convert_with_a_note(artifact):
    outputs, notes = run_on(artifact, save_arrays(OTHER_TYPES))
    assert_close(outputs, EXPECTED)
    assert notes.splitlines() == [f"note: {note}" for note in NOTES]

    with pytest.warns(package.ConversionWarning) as caught:
        assert_close(package.load(artifact.path).run(None, OTHER_TYPES), EXPECTED)
    assert [(str(each.message), each.filename) for each in caught] == [(n, __file__) for n in NOTES]


def test_floats_are_rounded_as_numpy_rounds_them(identities):
    values = np.array([*rand(500, low=-6e4, high=6e4), 1e-7, 1e-60, -np.inf, np.nan])
    narrow = [dtype for dtype in DTYPES if dtype.name in ("float16", "bfloat16", "float32")]
    inputs = {f"x_{dtype}": values for dtype in narrow}
    outputs = identities.run(inputs, "--fill-mode", "zeros")
    for dtype in narrow:
        assert outputs[DTYPES.index(dtype)].tobytes() == values.astype(dtype).tobytes()


@pytest.mark.parametrize(
    ("dtype", "given", "message"),
    [
        ("int32", np.array([1, 2**31]), "holds 2147483648"),
        ("int64", np.array([2**63], np.uint64), "holds 9223372036854775808"),
        ("uint64", np.array([-1], np.int8), "holds -1"),
        ("bool", np.array([0, 1, 2]), "holds 2"),
        ("float32", np.array([np.inf, 1e300]), "holds 1e+300"),
        ("float16", np.array([65520.5], np.float32), "holds 65520.5"),
        ("int64", np.array([0.5]), "is float64"),
        ("float32", np.array([255], np.uint8), "is uint8"),
    ],
)
def test_a_lossy_array_is_refused_by_name(identities, dtype, given, message):
    expected = f"input 'x_{dtype}' {message}, but the model takes {dtype}"
    assert identities.run_error({f"x_{dtype}": given}) == f"error: {expected}\n"
    with pytest.raises(package.InputError) as raised:
        package.load(identities.path).run(None, {f"x_{dtype}": given})
    assert str(raised.value) == expected


def test_constant_inputs_convert_and_cannot_be_fed():
    path, ids = scratch("model.rbt"), scratch("ids.pb")
    onnx.save_tensor(numpy_helper.from_array(OTHER_TYPES["ids"], "ids"), ids)
    assert NOTES[1] in rabbet("compile", save(MODEL), "-o", path, "--constant-inputs", ids).stderr
    assert_close(Artifact(path).run({"x": X}), EXPECTED)
    assert "'ids': --constant-inputs has compiled" in Artifact(path).run_error({"ids": IDS})

    with pytest.warns(package.CompileWarning, match=NOTES[1]):
        model = package.compile(MODEL, constant_inputs={"ids": OTHER_TYPES["ids"]})
    assert_close(model.run(None, {"x": X}), EXPECTED)
    lossy = save_arrays({"x": np.full(X.shape, 1e300)})
    assert "'x' holds 1e+300" in compile_error(MODEL, "--constant-inputs", lossy)


def test_an_unnamed_constant_is_the_only_input():
    path = scratch("shape.npy")
    np.save(path, np.array([2, 3], ">i4"))
    model = make_model("y = ConstantOfShape(shape)", {"shape": np.array([0, 0])})
    assert compile_model(model, "--constant-inputs", path).run({})[0].shape == (2, 3)
    assert "does not name its array" in compile_error(MODEL, "--constant-inputs", path)


@pytest.mark.parametrize("command", [["verify", "-i"], ["compile", "--calibration"]])
def test_samples_may_be_of_any_form(command):
    folder = scratch("samples")
    save_test_data(map(numpy_helper.from_array, OTHER_TYPES.values()), folder / "test_data_set_0")
    np.savez_compressed(folder / "a.npz", x=np.asfortranarray(X, ">f8"), ids=IDS)
    (folder / "._a.npz").write_bytes(b"\0\5\26\7")
    flags = [save(MODEL), "--mixed-precision", "--max-error", "1e-2"]
    done = rabbet(*command, folder, *flags, cwd=folder.parent)
    assert sorted(done.stderr.splitlines()) == sorted(f"warning: {note}" for note in NOTES)
    alone = rabbet(*command, folder / "test_data_set_0", *flags, cwd=folder)
    assert alone.stderr.splitlines() == [f"warning: {note}" for note in NOTES]


def test_feeding_an_initializer_says_so(artifact):
    inputs = {"x": X, "ids": IDS, "w": TABLE}
    message = "the model has no input 'w': that is an initializer"
    assert message in artifact.run_error(inputs)
    assert message in rabbet("verify", save(MODEL), "-i", save_arrays(inputs), status=1).stderr
    with pytest.raises(package.InputError, match=message):
        package.load(artifact.path).run(None, inputs)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_config_and_plan_files_as_windows_saves_them(encoding):
    def resave(path):
        path.write_text(path.read_text(), encoding, newline="\r\n")
        return path

    config, plan, sample = scratch("c.json"), scratch("plan.json"), {"x": X, "ids": IDS}
    config.write_text('{\n  "opt-level": 0\n}\n')
    pipeline = rabbet("compile", "--print-pipeline", "--config", resave(config)).stdout
    assert pipeline == rabbet("compile", "--print-pipeline", "-O0").stdout

    flags = ["--calibration", save_arrays(sample), "--max-error", "1e-2"]
    calibrated = compile_model(MODEL, *flags, "--precision-plan", plan)
    replayed = compile_model(MODEL, "--precision-plan", resave(plan))
    assert replayed.path.read_bytes() == calibrated.path.read_bytes()
