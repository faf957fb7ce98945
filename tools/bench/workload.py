"""What a model asks of any runtime: its answers and its arithmetic."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

from zoo.reference import Array, reference_session

Shape = list[int]


def run_reference(
    model: Path, inputs: Mapping[str, Array], folder: Path
) -> tuple[list[Array], int]:
    """Returns the right outputs, and the FLOPs of the convolutions and matmuls done directly.

    The shapes come from a trace of the run, since shape inference cannot follow every model.
    """
    session = reference_session(model, trace=folder / "trace")
    outputs = session.run(None, dict(inputs))
    trace = Path(session.end_profiling())
    events = json.loads(trace.read_text())
    trace.unlink()
    flops = 0
    for event in events:
        node = event.get("args", {})
        if node.get("op_name") in ("Conv", "ConvTranspose", "Gemm", "MatMul"):
            operands, results = (
                [next(iter(tensor.values())) for tensor in node[key]]
                for key in ("input_type_shape", "output_type_shape")
            )
            flops += 2 * _multiply_adds(node["op_name"], operands, results[0])
    return list(outputs), flops


def _multiply_adds(op: str, operands: list[Shape], result: Shape) -> int:
    if op == "Conv":
        return math.prod(result) * math.prod(operands[1][1:])
    if op == "ConvTranspose":
        return math.prod(operands[0]) * math.prod(operands[1][1:])
    if op == "Gemm":
        return math.prod(operands[0]) * result[1]
    return math.prod(result) * operands[0][-1]
