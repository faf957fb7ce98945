"""Runs the runtime's tests under sanitizers, and the fuzzers."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from devtool.build import build
from devtool.shell import BUILD, PYTHON_ENV, ROOT, run

PROGRAMS = BUILD / "test" / "fuzz"

# How many inputs each gets in `tools/dev test`: a few seconds' worth.
FUZZERS = {
    "arrays": 20_000,
    "artifact": 2_000,
    "target": 10_000,
    "shapes": 20_000,
    "importer": 5_000,
}

ENV = {
    # LLVM's headers poison their allocators' memory, which its libraries do not undo.
    "ASAN_OPTIONS": "allow_user_poisoning=0:detect_odr_violation=0:allocator_may_return_null=1",
    # A session starts new threads after a fork.
    "TSAN_OPTIONS": "die_after_fork=0:halt_on_error=1:allocator_may_return_null=1",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}


def _seeds(python: Path, name: str) -> Path:
    folder = PROGRAMS / "seeds" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    run(python, ROOT / "test" / "fuzz" / "seeds.py", name, folder, env=PYTHON_ENV)
    return folder


def _fuzzer(name: str) -> list[str | Path]:
    findings = f"-artifact_prefix={PROGRAMS}/{name}-"
    return [PROGRAMS / f"fuzz-{name}", "-timeout=60", "-print_funcs=0", findings]


def run_sanitized(python: Path) -> None:
    """Runs the tests, and each fuzzer from its seeds alone. They must have been built."""
    for sanitizer in ("asan", "tsan"):
        run(PROGRAMS / f"runtime-test-{sanitizer}", "--gtest_brief=1", env=ENV)
    for name, runs in FUZZERS.items():
        run(
            *_fuzzer(name),
            "-seed=1",
            f"-runs={runs}",
            "-verbosity=0",
            _seeds(python, name),
            env=ENV,
        )


def fuzz(python: Path, name: str, flags: Sequence[str]) -> None:
    """Goes on from what earlier calls have found, for a minute unless `flags` say otherwise."""
    build(python, f"fuzz-{name}", "rabbet")
    corpus = PROGRAMS / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    run(*_fuzzer(name), "-max_total_time=60", *flags, corpus, _seeds(python, name), env=ENV)
