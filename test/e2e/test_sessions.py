"""Threads share a loaded model through the C API, each with a session of its own."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p

from devtool.shell import BUILD
from support import assert_close, compile_model, make_model, rand, reference

THREADS, RUNS = 8, 10_000
FLOAT32 = 1


class Tensor(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("dtype", c_int),
        ("rank", c_size_t),
        ("sizes", POINTER(c_int64)),
        ("data", c_void_p),
    )


class HeapUse(ctypes.Structure):
    """glibc's `mallinfo2`."""

    _fields_ = (("fields", c_size_t * 10),)


def allocated_bytes():
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = HeapUse
    fields = mallinfo2().fields
    mapped, in_arenas = fields[4], fields[7]
    return mapped + in_arenas


def test_eight_sessions_agree_and_do_not_grow():
    body = """
        c = Conv<pads=[1,1,1,1]>(x, w)  r = Relu(c)  p = GlobalAveragePool(r)
        f = Flatten(p)  m = MatMul(f, v)  y = Softmax(m)
    """
    batches = [rand(size, 8, 9, 9) for size in (1, 5, 2)]
    weights = {"w": rand(24, 8, 3, 3), "v": rand(24, 10)}
    source = make_model(body, {"x": batches[0]}, weights, shapes={"x": ["n", 8, 9, 9]})
    artifact = compile_model(source)
    expected = [artifact.run({"x": x}, "--threads", 1)[0] for x in batches]
    assert_close(expected, [reference(source, {"x": x})[0] for x in batches])

    api = ctypes.CDLL(str(BUILD / "lib" / "librabbet-runtime.so"))
    model, sessions = c_void_p(), [c_void_p() for _ in range(THREADS)]
    assert api.rabbet_model_load(bytes(artifact.path), byref(model)) == 0
    for session in sessions:
        assert api.rabbet_session_create(model, None, byref(session)) == 0
    sizes = [(c_int64 * 4)(*x.shape) for x in batches]
    inputs = [
        Tensor(b"x", FLOAT32, 4, s, x.ctypes.data) for s, x in zip(sizes, batches, strict=True)
    ]

    def count_identical(thread, runs):
        output, identical = Tensor(), 0
        for run in range(runs):
            which = (thread + run) % len(batches)
            assert api.rabbet_session_run(sessions[thread], byref(inputs[which]), c_size_t(1)) == 0
            assert api.rabbet_session_output(sessions[thread], c_size_t(0), byref(output)) == 0
            wanted = expected[which].tobytes()
            identical += ctypes.string_at(output.data, len(wanted)) == wanted
        return identical

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(count_identical, range(THREADS), [100] * THREADS))
        before = allocated_bytes()
        counts = list(pool.map(count_identical, range(THREADS), [RUNS // THREADS] * THREADS))
        growth = allocated_bytes() - before
    for session in sessions:
        api.rabbet_session_free(session)
    api.rabbet_model_free(model)

    assert sum(counts) == RUNS
    # The smallest allocation takes 32 bytes, so one for each run would show.
    assert growth < 16 * RUNS
