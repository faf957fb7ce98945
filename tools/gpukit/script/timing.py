"""Times the models on the device, and in the other runtimes that the machine has.

Every time is that of a whole run, from inputs in the host's memory to outputs there.
"""

import importlib
import importlib.util
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpukit.script.checking import judge
from gpukit.script.contents import Array, Kit, Model
from gpukit.script.device import Device, KitError

# The package that each needs, and the module here that drives it.
PEERS = {"onnxruntime": "with_onnxruntime", "torch": "with_pytorch"}
WARM_UP_RUNS = 3


@dataclass
class Timing:
    model: str
    runtime: str
    precision: str = ""
    median_ms: float | None = None
    # max|got - expected| / max|expected|
    error: float | None = None
    fault: str = ""
    profile: list[Any] = field(default_factory=list)


def _measure_error(kit: Kit, model: Model, outputs: Sequence[Array]) -> float:
    errors = []
    for check in model.cases["float32"].checks:
        expected = kit.arrays(check.expected)["expected"]
        errors.append(abs(outputs[check.output].ravel() - expected).max() / abs(expected).max())
    return float(np.max(errors))


def _time_rabbet(device: Device, model: Model, repeat: int) -> Iterator[Timing]:
    for precision, case in model.cases.items():
        timing = Timing(model.name, "Rabbet", precision)
        try:
            outputs, report = device.run(case, "--print-time", "--end-to-end", f"--repeat={repeat}")
            timing.median_ms = report["time_ms"]["median"]
            timing.fault = judge(device.kit, case, outputs)
            timing.error = _measure_error(device.kit, model, outputs)
            # Apart from the timed runs, which a profile's events would slow.
            timing.profile = device.run(case, "--profile", f"--repeat={repeat}")[1]["profile"]
        except KitError as error:
            timing.fault = str(error)
        yield timing


def _median_ms(run: Callable[[], object], repeat: int) -> float:
    samples = []
    for _ in range(WARM_UP_RUNS + repeat):
        start = time.perf_counter()
        run()
        samples.append(time.perf_counter() - start)
    return 1e3 * statistics.median(samples[WARM_UP_RUNS:])


def _time_peer(kit: Kit, model: Model, package: str, repeat: int) -> Iterator[Timing]:
    try:
        peer = importlib.import_module(f"gpukit.script.{PEERS[package]}")
        inputs = kit.arrays(model.cases["float32"].inputs)
        for runtime, precision, run in peer.prepare(kit, model, inputs):
            error = _measure_error(kit, model, run())
            yield Timing(model.name, runtime, precision, _median_ms(run, repeat), error)
    # However another runtime fails, the remaining times are still wanted.
    except Exception as error:
        yield Timing(model.name, package, fault=f"{type(error).__name__}: {error}")


def _print_row(timing: Timing) -> None:
    ms = "" if timing.median_ms is None else f"{timing.median_ms:.3f}"
    error = "" if timing.error is None else f"{timing.error:.1e}"
    print(
        f"| {timing.model} | {timing.runtime} | {timing.precision} | {ms} | {error} |", flush=True
    )


def time_models(device: Device, models: Sequence[Model], repeat: int) -> list[Timing]:
    """Prints a table, row by row."""
    peers = [package for package in PEERS if importlib.util.find_spec(package)]
    if not peers:
        print("This Python has neither ONNX Runtime nor PyTorch, so Rabbet is timed alone.")
    print("\n| model | runtime | precision | median, ms | error |\n|-|-|-|-:|-:|")
    # Rabbet goes first, while no other runtime holds the device or has threads that spin.
    series = [_time_rabbet(device, model, repeat) for model in models]
    series += [_time_peer(device.kit, model, peer, repeat) for peer in peers for model in models]
    timings = []
    for each in series:
        for timing in each:
            _print_row(timing)
            timings.append(timing)
    for timing in timings:
        if timing.fault:
            print(f"FAILED {timing.model} in {timing.runtime} {timing.precision}: {timing.fault}")
    return timings
