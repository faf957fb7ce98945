"""What the artifacts of the tests and of the timed models have in common."""

import platform

import numpy as np

from gpukit.script.contents import Array, Check, KitWriter

# The host's code must run on whatever processor stands beside the GPU.
BASELINE_CPU = ["--target-llvm-mcpu", "x86-64" if platform.machine() == "x86_64" else "generic"]


def add_expected(writer: KitWriter, expected: Array) -> str:
    return writer.add_arrays({"expected": expected.ravel()})


def check_within(writer: KitWriter, output: int, expected: Array, tolerance: float) -> Check:
    """The check that an output's `zoo.reference.error` is at most `tolerance`."""
    largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0)) or 1.0
    return Check(output, 0, add_expected(writer, expected), atol=tolerance * largest)
