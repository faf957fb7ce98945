"""The runtime, built without MLIR, and programs that are built on it."""

import re
import shlex
import shutil

import numpy as np
import pytest
from deploy_support import (
    build_project,
    call,
    install_runtime,
    made_once,
    run_with,
    settings_of_the_build,
)

from support import ROOT, assert_close, compile_model, make_model, rabbet, rand, save, scratch

WEIGHTS = rand(5, 7)
MODEL = make_model("y = MatMul(x, w)", {"x": rand(1, 5)}, {"w": WEIGHTS})
EXAMPLE = ROOT / "examples" / "c"
TOOLS = settings_of_the_build("CMAKE_C_COMPILER|CMAKE_CXX_COMPILER")


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    def install(folder):
        install_runtime(folder, *TOOLS)
        shutil.rmtree(folder / "build")
        (folder / "prefix").rename(folder / "moved")

    return made_once(tmp_path_factory, "runtime", install) / "moved"


@pytest.fixture(scope="module")
def artifact():
    return compile_model(MODEL).path


def check_example(program, artifact):
    printed = call(program, artifact, env={}).stdout
    assert_close([np.array(printed.split(), np.float32)], [WEIGHTS.sum(0)])


def needed_by(binary):
    return set(re.findall(r"^lib([^.]+)", call("patchelf", "--print-needed", binary).stdout, re.M))


def test_it_is_small_and_needs_only_the_standard_libraries(runtime):
    shared = runtime / "lib" / "librabbet-runtime.so"
    assert shared.stat().st_size < 1e6
    assert needed_by(shared) <= {"c", "gcc_s", "m", "stdc++"}
    assert needed_by(runtime / "bin" / "rabbet-run") <= {"c", "m", "z"}


def test_it_exports_the_header_and_no_more(runtime):
    header = (runtime / "include" / "rabbet-c" / "runtime.h").read_text()
    symbols = call("nm", "-Dj", "--defined-only", runtime / "lib" / "librabbet-runtime.so").stdout
    assert set(symbols.split()) == set(re.findall(r"^RABBET_API [^(]*?(\w+)\(", header, re.M))


def test_cmake_links_it_both_ways(runtime, artifact, tmp_path):
    build_project(EXAMPLE, tmp_path, f"-DCMAKE_PREFIX_PATH={runtime}", *TOOLS)
    check_example(tmp_path / "run", artifact)
    check_example(tmp_path / "run-static", artifact)
    assert "rabbet-runtime" not in needed_by(tmp_path / "run-static")
    call("strip", tmp_path / "run-static")
    assert (tmp_path / "run-static").stat().st_size < 1e6


@pytest.mark.parametrize("static", [False, True])
def test_pkg_config_links_it(runtime, artifact, static):
    query = ["--cflags", "--libs", *["--static"] * static, "rabbet-runtime"]
    flags = call("pkg-config", f"--with-path={runtime}/lib/pkgconfig", *query).stdout
    if static:
        flags = flags.replace("-lrabbet-runtime", "-l:librabbet-runtime.a")
    program, run_path = scratch("run"), f"-Wl,-rpath,{runtime}/lib"
    call("clang-22", EXAMPLE / "run.c", *shlex.split(flags), run_path, "-o", program)
    check_example(program, artifact)


def test_rabbet_run_is_one_file_with_the_flags_of_run(runtime, artifact, tmp_path):
    program, inputs = shutil.copy(runtime / "bin" / "rabbet-run", tmp_path), {"x": rand(1, 5)}
    got = run_with([program], artifact, inputs, "--threads", "2", "--print-time", env={})
    assert_close(got, [inputs["x"] @ WEIGHTS])

    def flags(text):
        return re.findall(r"^  .*?(--[\w-]+)", text.partition("examples:")[0], re.MULTILINE)

    assert "--inputs" in flags(call(program, "--help").stdout)
    assert flags(call(program, "--help").stdout) == flags(rabbet("run", "--help").stdout)
    assert "only compiled models" in call(program, save(MODEL), status=1, env={}).stderr
