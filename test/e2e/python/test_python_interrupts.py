"""Ctrl-C ends a run or a compile within a second, and leaves everything usable.

Each test has a process of its own, since only a main thread gets signals.
"""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

from devtool.shell import PYTHON_ENV
from dnnl_support import needs_dnnl
from support import f32, i64, make_model, rand, save, save_arrays, scratch

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import rabbet

signal.signal(signal.SIGINT, signal.default_int_handler)
path, *arguments = sys.argv[1:]

def interrupt(function, delay=0.3):
    sent = []
    def send():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)
    threading.Timer(delay, send).start()
    try:
        function()
    except KeyboardInterrupt:
        taken = time.monotonic() - sent[0]
        assert taken < 1, f"it took {taken:.1f} s"
    else:
        raise AssertionError("it was not interrupted")
"""

COUNTING_LOOP = make_model(
    """y = Loop<body = b (int64 i, bool go, float sum) => (on, next) {
        on = Identity(go)  next = Add(sum, one) }>(n, "", one)""",
    {"n": i64(1)},
    {"one": f32(1)},
)


def run_script(text, model, *arguments):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(text), save(model), *arguments]
    env = {**os.environ, **PYTHON_ENV}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")


def test_an_endless_loop():
    script = """
        model = rabbet.compile(path)
        for runner in (model, model, model.session(seed=1)):
            interrupt(lambda: runner.run(None, {"n": 2**62}))
            assert runner.run(None, {"n": 4}) == [5]
    """
    run_script(script, COUNTING_LOOP)


def test_a_handler_that_does_not_raise_lets_the_run_go_on():
    script = """
        model, results = rabbet.compile(path), []
        def handle(*_):
            results.append(model.run(None, {"n": len(results)})[0])
            if len(results) == 3:
                raise TimeoutError
            # A repeating timer could enter the handler again before it has returned.
            signal.setitimer(signal.ITIMER_REAL, 0.1)
        signal.signal(signal.SIGALRM, handle)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            model.run(None, {"n": 2**62})
        except TimeoutError:
            pass
        assert results == [1, 2, 3]
    """
    run_script(script, COUNTING_LOOP)


def check_long_chain(target, rows):
    """With no loop, and many seconds of work."""
    layers = " ".join(f"x{index + 1} = MatMul(x{index}, w)" for index in range(600))
    weights = {"w": np.eye(512, dtype=np.float32)}
    model = make_model(
        layers, {"x0": rand(1, 512)}, weights, outputs=["x600"], shapes={"x0": ["n", 512]}
    )
    script = f"""
        model = rabbet.compile(path, {target!r}, threads=2)
        x = np.random.default_rng(0).random(({rows}, 512), np.float32)
        model.run(None, {{"x0": x[:1]}})
        interrupt(lambda: model.run(None, {{"x0": x}}))
        assert np.array_equal(model.run(None, {{"x0": x[:3]}})[0], x[:3])
    """
    run_script(script, model)


@pytest.mark.parametrize("target", ["llvm", pytest.param("dnnl, llvm", marks=needs_dnnl)])
def test_a_long_run(target):
    check_long_chain(target, rows=4096)


def test_a_long_run_on_a_device(driver):
    check_long_chain("opencl, llvm", rows=512)


def test_a_long_compile():
    # No two layers are alike, so each needs code of its own.
    layers = " ".join(
        f"s{index} = Softmax(x{index})  x{index + 1} = Concat<axis=0>(s{index}, x0)"
        for index in range(1500)
    )
    model = make_model(layers, {"x0": rand(1)}, outputs=["x1500"])
    script = """
        rabbet.pipeline()
        for delay in (0.01, 0.3, 1):
            interrupt(lambda: rabbet.compile(path), delay)
        assert rabbet.compile(arguments[0]).run(None, {"n": 4}) == [5]
    """
    run_script(script, model, save(COUNTING_LOOP))


def test_instruments_exit_before_an_interrupted_compile_raises():
    inputs, plan = save_arrays({"n": i64(2**62)}), scratch("plan.json")
    script = """
        calls = []
        class Recorder(rabbet.Instrument):
            def enter(self):
                calls.append(("enter", threading.current_thread()))
            def before_pass(self, run):
                if run.name == "graph-fuse":
                    time.sleep(30)
            def exit(self):
                calls.append(("exit", threading.current_thread()))

        rabbet.pipeline()
        timer = rabbet.PassTimer()
        interrupt(lambda: rabbet.compile(path, instruments=[Recorder(), timer]))
        assert calls == [(name, threading.main_thread()) for name in ("enter", "exit")]

        # Calibration runs the model, which never ends.
        inputs, plan = arguments
        options = {"calibration": inputs, "max_error": 0.01, "precision_plan": plan}
        for instruments in ([], [timer]):
            interrupt(lambda: rabbet.compile(path, instruments=instruments, **options), 1)
    """
    run_script(script, COUNTING_LOOP, inputs, plan)
    assert not plan.exists()
