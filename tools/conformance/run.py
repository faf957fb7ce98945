"""Runs cases in child processes, so that a crash is only one more outcome."""

import ctypes
import math
import multiprocessing
import os
import signal
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnx
import onnxruntime
from onnx.backend.test.runner import Runner

import rabbet
import rabbet.backend
from conformance.cases import Case, Kind
from zoo.reference import Array, reference_session

SECONDS_PER_CASE = 120


class Status(Enum):
    PASSED = "passed"
    PASSED_WITH_CONSTANTS = "passed with constant inputs"
    REFUSED = "refused"
    WRONG = "wrong"
    CRASHED = "crashed"


@dataclass(frozen=True)
class Outcome:
    status: Status
    message: str = ""
    difference: float = math.inf
    """If the values are wrong, by how much at most."""

    @property
    def passed(self) -> bool:
        return self.status in (Status.PASSED, Status.PASSED_WITH_CONSTANTS)


def _find_difference(expected: Sequence[Any], outputs: Sequence[Any]) -> float:
    pairs = [(np.asarray(a), np.asarray(b)) for a, b in zip(expected, outputs, strict=False)]
    if len(expected) != len(outputs) or any(a.shape != b.shape for a, b in pairs):
        return math.inf
    return float(np.max([np.abs(a.astype(float) - b.astype(float)).max() for a, b in pairs]))


def _compare(case: Case, run: Callable[[list[Any]], Sequence[Any]]) -> Outcome:
    for inputs, expected in case.data:
        outputs = run(inputs)
        try:
            if case.kind is Kind.RANDOM:
                forms = [[(a.dtype, a.shape) for a in side] for side in (outputs, expected)]
                np.testing.assert_equal(forms[0], forms[1])
            else:
                Runner.assert_similar_outputs(expected, outputs, case.rtol, case.atol)
        except AssertionError as error:
            return Outcome(Status.WRONG, str(error).strip(), _find_difference(expected, outputs))
    return Outcome(Status.PASSED)


def run_rabbet(case: Case, target: str) -> Outcome:
    try:
        with warnings.catch_warnings(action="ignore", category=rabbet.CompileWarning):
            prepared = rabbet.backend.prepare(case.model, target=target, threads=1)
            outcome = _compare(case, prepared.run)
    except rabbet.Error as error:
        return Outcome(Status.REFUSED, str(error))
    if outcome.passed and prepared.constant_inputs:
        return Outcome(Status.PASSED_WITH_CONSTANTS, ", ".join(prepared.constant_inputs))
    return outcome


def _run_with_bfloat16(
    session: onnxruntime.InferenceSession, feed: dict[str, Array]
) -> list[Array]:
    """ONNX Runtime's plain `run` knows only NumPy's own types."""
    wrap = onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type
    values = {n: wrap(a, onnx.helper.np_dtype_to_tensor_dtype(a.dtype)) for n, a in feed.items()}
    return [
        np.frombuffer(
            ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes()),
            onnx.helper.tensor_dtype_to_np_dtype(value.element_type()),
        ).reshape(value.shape())
        for value in session.run_with_ort_values(None, values)
    ]


def run_onnxruntime(case: Case) -> Outcome:
    # Without this it refuses the newest opset whole, even the ops that it has.
    os.environ["ALLOW_RELEASED_ONNX_OPSET_ONLY"] = "0"
    onnxruntime.set_default_logger_severity(4)
    graph = case.model.graph
    types = {value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)}

    def run(inputs: list[Any]) -> Sequence[Any]:
        feed = {
            value.name: np.asarray(given) if isinstance(given, np.generic) else given
            for value, given in zip(graph.input, inputs, strict=True)
        }
        if onnx.TensorProto.BFLOAT16 in types:
            return _run_with_bfloat16(session, feed)
        return list(session.run(None, feed))

    # It logs the errors that it also raises.
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        session = reference_session(case.model)
        return _compare(case, run)
    except Exception as error:  # Its exceptions share no narrower base.
        return Outcome(Status.REFUSED, str(error))


def _serve(cases: Sequence[Case], run: Callable[[Case], Outcome], results: Connection) -> None:
    for case in cases:
        signal.alarm(SECONDS_PER_CASE)
        results.send(run(case))


def run_all(cases: Sequence[Case], run: Callable[[Case], Outcome], jobs: int) -> dict[str, Outcome]:
    context = multiprocessing.get_context("fork")
    workers = {}

    def start(share: Sequence[Case]) -> None:
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(target=_serve, args=(share, run, sender), daemon=True)
        process.start()
        sender.close()
        workers[receiver] = process, list(share)

    for job in range(jobs):
        start(cases[job::jobs])
    outcomes = {}
    while workers:
        for receiver in cast("list[Connection]", wait(list(workers))):
            process, waiting = workers[receiver]
            try:
                outcome = receiver.recv()
                outcomes[waiting.pop(0).name] = outcome
            except EOFError:
                del workers[receiver]
                process.join()
                if waiting:
                    reason = f"the process ended with status {process.exitcode}"
                    outcomes[waiting.pop(0).name] = Outcome(Status.CRASHED, reason)
                    start(waiting)
    return outcomes
