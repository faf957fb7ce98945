"""What a model asks of any runtime: its answers and its arithmetic."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from zoo.reference import Array, reference_session

Shape = list[int]


@dataclass
class Work:
    # Of the convolutions and matmuls, done directly.
    flops: int = 0
    # Of the inputs and the matmuls' weights. An embedding table is only looked into.
    bytes_read: int = 0


def run_reference(
    model: Path, inputs: Mapping[str, Array], folder: Path
) -> tuple[list[Array], Work]:
    """Returns the right outputs, and the work that they take.

    The shapes come from a trace of the run, since shape inference cannot follow every model.
    """
    session = reference_session(model, trace=folder / "trace")
    outputs = session.run(None, dict(inputs))
    trace = Path(session.end_profiling())
    events = json.loads(trace.read_text())
    trace.unlink()
    work = Work(bytes_read=sum(array.nbytes for array in inputs.values()))
    for event in events:
        node = event.get("args", {})
        if node.get("op_name") in ("Conv", "ConvTranspose", "Gemm", "MatMul"):
            operands, results = (
                [next(iter(tensor.values())) for tensor in node[key]]
                for key in ("input_type_shape", "output_type_shape")
            )
            work.flops += 2 * _multiply_adds(node["op_name"], operands, results[0])
            if node["op_name"] in ("Gemm", "MatMul") and len(operands[1]) == 2:
                work.bytes_read += 4 * math.prod(operands[1])
    return list(outputs), work


def _multiply_adds(op: str, operands: list[Shape], result: Shape) -> int:
    if op == "Conv":
        return math.prod(result) * math.prod(operands[1][1:])
    if op == "ConvTranspose":
        return math.prod(operands[0]) * math.prod(operands[1][1:])
    if op == "Gemm":
        return math.prod(operands[0]) * result[1]
    return math.prod(result) * operands[0][-1]
