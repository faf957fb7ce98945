"""Compiles, checks and times one case."""

import json
import math
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench.cases import Case
from bench.workload import run_reference
from devtool.shell import BUILD, RABBET, run
from zoo.catalog import model_path, weight_bytes
from zoo.inputs import sample_inputs
from zoo.reference import error

MB = 1e6
# How long each side runs in each round.
TURN_MS = 400


@dataclass
class Timing:
    """The best times on one number of threads."""

    rabbet_ms: float = math.inf
    onnxruntime_ms: float = math.inf


@dataclass
class Result:
    flops: int
    weights_mb: float
    artifact_mb: float
    compile_s: float
    compile_mb: float
    error: float = 0.0
    session_creation_s: float = math.inf
    rabbet_mb: float = 0.0
    onnxruntime_mb: float = 0.0
    timings: dict[int, Timing] = field(default_factory=dict)


def fma_peak(threads: int) -> float:
    """Returns the machine's GFLOP/s."""
    return float(run(BUILD / "bin" / "fma-peak", str(threads), capture=True))


def _run_with_peak_memory(*command: str | Path) -> tuple[str, float]:
    """Returns what a command prints and its peak resident memory in MB.

    A child's peak starts from its parent's, so the parent must be small: GNU time, not Python.
    """
    with tempfile.NamedTemporaryFile("r") as report:
        output = run("time", "-f", "%M", "-o", report.name, *command, capture=True)
        return output, int(report.read()) * 1024 / MB


def measure(
    case: Case, thread_counts: Sequence[int], rounds: int, flags: Sequence[str], folder: Path
) -> Result:
    """Leaves model.rbt and inputs.npz in `folder`."""
    model, artifact = model_path(case.model), folder / "model.rbt"
    inputs_file, outputs_file = folder / "inputs.npz", folder / "outputs.npz"
    inputs = sample_inputs(model, length=case.length, cached=case.cached)
    np.savez(inputs_file, allow_pickle=False, **inputs)
    expected, flops = run_reference(model, inputs, folder)

    if case.pinned:
        shapes = (f"{name}:[{','.join(map(str, array.shape))}]" for name, array in inputs.items())
        flags = [*flags, "--input-shapes", " ".join(shapes)]
    start = time.perf_counter()
    _, compile_mb = _run_with_peak_memory(RABBET, "compile", model, "-o", artifact, *flags)
    result = Result(
        flops=flops,
        compile_s=time.perf_counter() - start,
        compile_mb=compile_mb,
        weights_mb=weight_bytes(model) / MB,
        artifact_mb=artifact.stat().st_size / MB,
    )

    for threads in thread_counts:
        rabbet: list[str | Path] = [RABBET, "run", artifact, "-i", inputs_file, "--print-time"]
        rabbet += ["--json", "--threads", str(threads), "--number", "1", "--repeat"]
        peer: list[str | Path] = [sys.executable, "-m", "bench.onnxruntime_worker", model]
        peer += [inputs_file, str(threads)]

        first = json.loads(run(*rabbet, "1", "-o", outputs_file, capture=True))
        with np.load(outputs_file) as outputs:
            got = [outputs[f"output_{index}"] for index in range(len(outputs))]
        result.error = max(result.error, error(got, expected))
        repeat = str(max(2, round(TURN_MS / first["time_ms"]["min"])))

        # Turn about, so that a slow spell of the machine falls on both.
        timing = result.timings[threads] = Timing()
        for _ in range(rounds):
            output, peak = _run_with_peak_memory(*rabbet, repeat)
            timing.rabbet_ms = min(timing.rabbet_ms, json.loads(output)["time_ms"]["min"])
            result.rabbet_mb = max(result.rabbet_mb, peak)

            output, peak = _run_with_peak_memory(*peer, repeat)
            theirs = json.loads(output)
            timing.onnxruntime_ms = min(timing.onnxruntime_ms, theirs["ms"])
            result.session_creation_s = min(result.session_creation_s, theirs["creation_s"])
            peak -= theirs["python_kb"] * 1024 / MB
            result.onnxruntime_mb = max(result.onnxruntime_mb, peak)
    return result
