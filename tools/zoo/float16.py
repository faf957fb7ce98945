"""What storing a model's tensors as float16 costs, found without the compiler."""

from collections.abc import Mapping
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from zoo.reference import Array, error, reference

PRODUCTS = ("Conv", "Gemm", "MatMul")

# A compiler rounds at slightly other places, such as after a fused activation rather than before
# it. So its error is another draw of the same size, not the same number.
MARGIN = 2


def _round(source: str, result: str) -> list[onnx.NodeProto]:
    return [
        helper.make_node("Cast", [source], [f"{result}/narrow"], to=TensorProto.FLOAT16),
        helper.make_node("Cast", [f"{result}/narrow"], [result], to=TensorProto.FLOAT),
    ]


def with_rounded_products(model: onnx.ModelProto) -> onnx.ModelProto:
    """Rounds each product's operands and result to float16. All arithmetic stays float32."""
    rounded = onnx.ModelProto()
    rounded.CopyFrom(model)
    nodes = []
    for node in rounded.graph.node:
        if node.op_type not in PRODUCTS:
            nodes.append(node)
            continue
        (result,) = node.output
        for index, operand in enumerate(node.input):
            node.input[index] = f"{result}/operand{index}"
            nodes += _round(operand, node.input[index])
        node.output[0] = f"{result}/wide"
        nodes += [node, *_round(node.output[0], result)]
    del rounded.graph.node[:]
    rounded.graph.node.extend(nodes)
    return rounded


def float16_tolerance(model: Path, inputs: Mapping[str, Array]) -> float:
    """Returns the error that mixed precision may have: twice that of ONNX Runtime's rounding."""
    rounded = with_rounded_products(onnx.load(model))
    return MARGIN * error(reference(rounded, inputs), reference(model, inputs))
