"""Loading and running from Python."""

import gc
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import rabbet
import support
from devtool.shell import PYTHON_ENV
from support import assert_close, make_model, rand, scratch

WEIGHTS = np.linspace(-1, 1, 35, dtype=np.float32).reshape(5, 7)
MODEL = make_model(
    "y = MatMul(x, w) rows = Gather(w, ids)",
    {"x": rand(2, 5), "ids": np.zeros(2, np.int64)},
    {"w": WEIGHTS},
    outputs=["y", "rows"],
    shapes={"x": ["n", 5], "ids": ["n"]},
)


@pytest.fixture(scope="module")
def artifact():
    return support.compile_model(MODEL)


@pytest.fixture
def model(artifact):
    return rabbet.load(artifact.path, threads=2)


def feed(n=3):
    return {"x": rand(n, 5), "ids": support.rng.integers(0, 5, n)}


def expected(inputs):
    return [np.asarray(inputs["x"], np.float32) @ WEIGHTS, WEIGHTS[inputs["ids"]]]


def run_python(program, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    subprocess.run(command, env={**os.environ, **PYTHON_ENV}, check=True, timeout=120)


def test_describes_itself(model, artifact):
    assert model.inputs == [
        rabbet.TensorInfo("x", "float32", ("n", 5)),
        rabbet.TensorInfo("ids", "int64", ("n",)),
    ]
    assert [info.name for info in model.outputs] == ["y", "rows"]
    assert model.description == artifact.inspect()
    assert "x: float32[n, 5]" in repr(model)


@pytest.mark.parametrize("n", [0, 1, 13])
def test_runs_at_any_size(model, n):
    inputs = feed(n)
    assert_close(model.run(None, inputs), expected(inputs))


def test_gives_the_named_outputs_in_the_order_asked(model):
    inputs = feed()
    y, rows = expected(inputs)
    assert_close(model.run(["rows"], inputs), [rows])
    assert_close(model.run(["rows", "y", "rows"], inputs), [rows, y, rows])
    with pytest.raises(rabbet.InputError, match="no output 'z'; it gives 'y', 'rows'"):
        model.run(["z"], inputs)
    with pytest.raises(TypeError, match="list of output names"):
        model.run("y", inputs)


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "disguise",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        unaligned,
        memoryview,
        lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
        lambda x: x.astype(x.dtype.newbyteorder()),
    ],
    ids=["list", "fortran", "unaligned", "view", "strided", "reversed", "read-only", "swapped"],
)
def test_takes_arrays_however_they_are_stored(model, disguise):
    inputs = feed()
    disguised = {name: disguise(array) for name, array in inputs.items()}
    assert_close(model.run(None, disguised), expected(inputs))


def test_does_not_copy_contiguous_inputs(model):
    inputs = feed(100_000)
    inputs["x"].flags.writeable = False
    tracemalloc.start()
    model.run(None, inputs)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < inputs["ids"].nbytes / 10


def test_outputs_outlive_later_runs_and_the_model(artifact):
    model, inputs = rabbet.load(artifact.path), feed()
    outputs = model.run(None, inputs)
    for n in (3, 50):
        model.run(None, feed(n))[0][:] = 7
    del model
    gc.collect()
    assert_close(outputs, expected(inputs))


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.uint64, np.float16, ml_dtypes.bfloat16])
def test_types_and_scalars_pass_through(dtype):
    inputs = {"x": np.array([0, 1, 3]).astype(dtype), "s": np.ones((), dtype)}
    body = "y = Identity(x) t = Identity(s)"
    model = rabbet.compile(make_model(body, inputs, outputs=["y", "t"]))
    for given in (inputs, {"x": inputs["x"].tolist(), "s": 1}):
        for got, wanted in zip(model.run(None, given), inputs.values(), strict=True):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            assert got.tobytes() == wanted.tobytes()


@pytest.mark.parametrize(
    "change",
    [
        {"z": np.zeros(1)},
        {"x": np.zeros((3, 4), np.float32)},
        {"x": np.zeros((3, 5), np.int32)},
        {"ids": np.zeros(2, np.int64)},
        {"ids": np.array([0, 99, 0])},
    ],
)
def test_errors_are_the_command_lines_and_the_model_still_works(model, artifact, change):
    inputs = feed()
    with pytest.raises(rabbet.InputError) as raised:
        model.run(None, inputs | change)
    assert f"error: {raised.value}\n" == artifact.run_error(inputs | change)
    assert_close(model.run(None, inputs), expected(inputs))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"ids": [0]}, "input 'x' is missing"),
        ({"ids": [0.5]}, "input 'ids' holds 0.5, but the model takes int64"),
        ({"ids": [2**63]}, "input 'ids' holds 9223372036854775808"),
        ({"x": [[1e300] * 5]}, r"input 'x' holds 1e\+300"),
        ({"x": [[1], [2, 3]]}, "input 'x' is not an array"),
        ({"x": None}, "input 'x' is object"),
    ],
)
def test_refuses_values_that_do_not_fit(model, inputs, message):
    with pytest.raises(ValueError, match=message):
        model.run(None, inputs)


def test_saves_loads_and_pickles(model, artifact):
    path, inputs = scratch("copy.rbt"), feed()
    model.save(path)
    assert path.read_bytes() == bytes(model) == artifact.path.read_bytes()
    mapped = rabbet.load(str(path))
    mapped.save(path)
    for copy in (mapped, rabbet.load(bytes(model)), pickle.loads(pickle.dumps(model))):
        assert_close(copy.run(None, inputs), expected(inputs))


def test_bad_files_raise(model):
    with pytest.raises(rabbet.ArtifactError, match="No such file"):
        rabbet.load(scratch("missing-\udcff.rbt"))
    with pytest.raises(rabbet.ArtifactError, match="is cut short"):
        rabbet.load(bytes(model)[:-1])
    with pytest.raises(rabbet.ArtifactError, match="cannot write"):
        model.save(scratch("no") / "model.rbt")
    with pytest.raises(ValueError, match="threads takes"):
        rabbet.load(bytes(model), threads=-1)


def test_threads_share_a_model(model):
    feeds = [feed(1 + index % 17) for index in range(400)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda inputs: model.run(None, inputs), feeds))
    for inputs, outputs in zip(feeds, results, strict=True):
        assert_close(outputs, expected(inputs))


def test_releases_the_gil(model):
    inputs, go, ran = feed(50_000), threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    other.start()
    # The other thread then runs only if this one gives the GIL up.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        go.set()
        for _ in range(2000):
            if not ran:
                model.run(None, inputs)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_runs_after_a_fork(model):
    inputs = feed(50_000)
    before = model.run(None, inputs)
    fork = multiprocessing.get_context("fork")
    child = fork.Process(target=lambda: assert_close(model.run(None, inputs), before), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_llvm_is_loaded_only_to_compile_and_stays_local(artifact):
    program = """if True:
        import ctypes, pathlib, sys, rabbet
        maps = pathlib.Path("/proc/self/maps")
        rabbet.load(sys.argv[1]).run(None, {"x": [[1] * 5], "ids": [0]})
        assert "libLLVM" not in maps.read_text()
        rabbet.compile(sys.argv[2])
        assert "libLLVM" in maps.read_text()
        assert not hasattr(ctypes.CDLL(None), "LLVMContextCreate")
    """
    run_python(program, artifact.path, support.save(MODEL))
