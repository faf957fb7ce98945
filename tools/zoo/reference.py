"""The reference that results are checked against, and the measure of error."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]

TOLERANCE = 2e-4


def reference_session(
    model: onnx.ModelProto | Path, trace: Path | None = None, *, optimized: bool = False
) -> onnxruntime.InferenceSession:
    """Opens the model in ONNX Runtime and, unless `optimized`, runs it as it is written."""
    options = onnxruntime.SessionOptions()
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if trace:
        options.enable_profiling = True
        options.profile_file_prefix = str(trace)
        # The trace leaves out the shapes of weights that are packed.
        options.add_session_config_entry("session.disable_prepacking", "1")
    source = str(model) if isinstance(model, Path) else model.SerializeToString()
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def reference(model: onnx.ModelProto | Path, inputs: Mapping[str, Array]) -> list[Array]:
    return list(reference_session(model).run(None, dict(inputs)))


def error(got: Sequence[Array], expected: Sequence[Array]) -> float:
    """Returns max|got - expected| / max|expected| for the worst output.

    It is absolute where the reference is all zeros, and infinite where shapes, types, NaNs or
    infinities do not match.
    """
    if len(got) != len(expected):
        return math.inf
    return max(map(_output_error, got, expected), default=0.0)


def _output_error(got: Array, expected: Array) -> float:
    if got.shape != expected.shape or got.dtype != expected.dtype:
        return math.inf
    got, expected = got.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(got) & np.isfinite(expected)
    if not np.array_equal(got[~finite], expected[~finite], equal_nan=True):
        return math.inf
    difference = np.abs(got[finite] - expected[finite]).max(initial=0.0)
    return float(difference / (np.abs(expected[finite]).max(initial=0.0) or 1.0))
