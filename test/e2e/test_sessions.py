"""Threads share a loaded model through the C API, each with a session of its own."""

import ctypes
import time
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p

import pytest

from devtool.shell import BUILD
from support import assert_close, compile_model, f32, i64, make_model, rand, reference

THREADS, RUNS = 8, 10_000
FLOAT32, INT64 = 1, 7
INVALID_ARGUMENT, CANCELLED = 1, 7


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


class NoiseSession:
    """Sums so many random numbers, one on each trip of a loop."""

    def __init__(self):
        body = """y = Loop<body = b (int64 i, bool go, float sum) => (on, next) {
            on = Identity(go)  r = RandomUniformLike(sum)  next = Add(sum, r) }>(n, "", zero)"""
        artifact = compile_model(make_model(body, {"n": i64(1)}, {"zero": f32(0)}))
        self.api = ctypes.CDLL(str(BUILD / "lib" / "librabbet-runtime.so"))
        self.api.rabbet_last_error.restype = c_char_p
        model, self.handle = c_void_p(), c_void_p()
        assert self.api.rabbet_model_load(bytes(artifact.path), byref(model)) == 0
        assert self.api.rabbet_session_create(model, None, byref(self.handle)) == 0
        self.api.rabbet_model_free(model)

    def run(self, trips):
        """Returns the sum, or else the status and the message."""
        count, output = c_int64(trips), Tensor()
        tensor = Tensor(b"n", INT64, 0, None, ctypes.addressof(count))
        if status := self.api.rabbet_session_run(self.handle, byref(tensor), c_size_t(1)):
            return status, self.api.rabbet_last_error()
        assert self.api.rabbet_session_output(self.handle, c_size_t(0), byref(output)) == 0
        return ctypes.c_float.from_address(output.data).value


@pytest.fixture(scope="module")
def noise():
    session = NoiseSession()
    yield session
    session.api.rabbet_session_free(session.handle)


def test_a_seed_repeats_the_sequence_of_runs(noise):
    def sequence(seed):
        assert noise.api.rabbet_session_set_seed(noise.handle, c_uint64(seed)) == 0
        return [noise.run(1) for _ in range(4)]

    assert len({*sequence(1), *sequence(2), *sequence(2**32 + 1)}) == 12
    assert sequence(1) == sequence(1)
    assert noise.api.rabbet_session_set_seed(None, c_uint64(1)) == INVALID_ARGUMENT


def test_another_thread_cancels_a_run(noise):
    with ThreadPoolExecutor(1) as pool:
        endless = pool.submit(noise.run, 2**62)
        while not endless.done():
            time.sleep(0.05)
            assert noise.api.rabbet_session_cancel(noise.handle) == 0
    assert endless.result() == (CANCELLED, b"the run was cancelled")
    # With no run in progress, it does nothing.
    assert noise.api.rabbet_session_cancel(noise.handle) == 0
    assert 400 < noise.run(1000) < 600
    assert noise.api.rabbet_session_cancel(None) == INVALID_ARGUMENT
