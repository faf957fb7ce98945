"""An artifact is written whole or not at all, and is refused where it could not run."""

import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from devtool.shell import RABBET
from support import compile_model, make_model, rabbet, rand, save, scratch

MODEL = make_model("y = Add(x, w)", {"x": rand(50_000)}, {"w": rand(50_000)})


def earlier_file():
    path = scratch("output")
    path.write_text("earlier")
    return path


def assert_untouched(path):
    assert (path.read_text(), list(path.parent.iterdir())) == ("earlier", [path])


@pytest.mark.parametrize("command", ["compile", "import", "run"])
def test_a_full_disk_keeps_the_earlier_file(command):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    model = compile_model(MODEL).path if command == "run" else save(MODEL)
    path = earlier_file()
    done = rabbet(command, model, "-o", path, status=1, preexec_fn=limit_files)
    assert f"cannot write '{path}'" in done.stderr
    assert_untouched(path)
    assert "No space left" in rabbet(command, model, "-o", "/dev/full", status=1).stderr


def test_ctrl_c_while_writing_keeps_the_earlier_file():
    weights = {"w": np.arange(30_000_000, dtype=np.float32)}
    model = save(make_model("y = Gather(w, i)", {"i": np.array([0])}, weights))
    path = earlier_file()

    def is_writing(process):
        """Asked while the process is stopped, so that the answer holds."""
        for link in Path(f"/proc/{process.pid}/fd").iterdir():
            if link.readlink().parent == path.parent:
                return 0 < link.stat().st_size < weights["w"].nbytes
        return False

    process = subprocess.Popen(
        [RABBET, "compile", model, "-o", path],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while True:
        os.kill(process.pid, signal.SIGSTOP)
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        if is_writing(process):
            break
        os.kill(process.pid, signal.SIGCONT)
        time.sleep(0.001)
    os.kill(process.pid, signal.SIGINT)
    os.kill(process.pid, signal.SIGCONT)
    assert process.wait() == -signal.SIGINT
    assert_untouched(path)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="it names x86-64's features")
def test_a_missing_cpu_feature_is_named():
    # No CPU has both.
    artifact = compile_model(MODEL, "--target", "llvm -mattr=+xop,+avx512f")
    assert re.search(r"this machine lacks: .*(xop|avx512f)", artifact.run_error({}))


def test_a_newer_format_and_a_pointer_are_named():
    artifact = compile_model(MODEL)
    whole = artifact.path.read_bytes()
    for contents, message in [
        (whole[:8] + b"\x63" + whole[9:], "format version 99"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
    ]:
        artifact.path.write_bytes(contents)
        assert message in artifact.run_error({})
