"""Runs a model in eager PyTorch, on a GPU if it sees one, with the calls that its users make."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from gpukit.script.contents import Array, Kit, Model

Tensors = dict[str, torch.Tensor]
Nodes = list[dict[str, Any]]

# Each takes a node's attributes and then its operands, in the forms that PyTorch exports.
CNN_OPS: dict[str, Callable[..., torch.Tensor]] = {
    "Add": lambda _, x, y: x + y,
    "Clip": lambda _, x, low, high: x.clamp(low, high),
    "Conv": lambda a, x, w, bias=None: functional.conv2d(
        x, w, bias, a["strides"], a["pads"][:2], a["dilations"], a["group"]
    ),
    "Flatten": lambda _, x: x.flatten(1),
    "Gemm": lambda _, x, w, bias: functional.linear(x, w, bias),
    "GlobalAveragePool": lambda _, x: functional.adaptive_avg_pool2d(x, 1),
    "MaxPool": lambda a, x: functional.max_pool2d(
        x, a["kernel_shape"], a["strides"], a["pads"][:2]
    ),
    "Relu": lambda _, x: x.relu(),
}

MINILM_LAYERS = 6
MINILM_HEADS = 12


def _run_cnn(nodes: Nodes, values: Tensors) -> torch.Tensor:
    for node in nodes:
        operands = (values[name] for name in node["inputs"])
        values[node["output"]] = CNN_OPS[node["op"]](node["attributes"], *operands)
    return values[nodes[-1]["output"]]


def _name_matrices(nodes: Nodes) -> dict[str, str]:
    """The export numbers the matrices, but its nodes have the names of their modules."""
    return {
        node["name"].removesuffix("/MatMul").strip("/").replace("/", "."): node["inputs"][1]
        for node in nodes
        if node["op"] == "MatMul"
    }


def _run_minilm(matrices: dict[str, str], values: Tensors) -> torch.Tensor:
    """Node by node, it would miss PyTorch's fused norm, GELU and attention."""

    def linear(x: torch.Tensor, module: str) -> torch.Tensor:
        return functional.linear(x, values[matrices[module]].T, values[f"{module}.bias"])

    def norm(x: torch.Tensor, module: str) -> torch.Tensor:
        weight, bias = (values[f"{module}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(x, weight.shape, weight, bias, eps=1e-12)

    def heads(x: torch.Tensor, module: str) -> torch.Tensor:
        return linear(x, module).unflatten(-1, (MINILM_HEADS, -1)).transpose(1, 2)

    x = values["embeddings.word_embeddings.weight"][values["input_ids"]]
    x = x + values["embeddings.token_type_embeddings.weight"][values["token_type_ids"]]
    x = norm(x + values["embeddings.position_embeddings.weight"][: x.shape[1]], "embeddings")
    mask = values["attention_mask"][:, None, None].bool()
    for number in range(MINILM_LAYERS):
        layer = f"encoder.layer.{number}"
        q, k, v = (heads(x, f"{layer}.attention.self.{part}") for part in ("query", "key", "value"))
        mixed = functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)
        x = norm(x + linear(mixed, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        inner = functional.gelu(linear(x, f"{layer}.intermediate.dense"))
        x = norm(x + linear(inner, f"{layer}.output.dense"), f"{layer}.output")
    return x


def prepare(
    kit: Kit, model: Model, inputs: dict[str, Array]
) -> Iterator[tuple[str, str, Callable[[], list[Array]]]]:
    """Yields the runtime's name, a precision, and a function that does one run."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    # With TF32, products would keep no more digits than float16 has.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    nodes = json.loads(kit.read(model.nodes))
    is_text = "input_ids" in inputs
    compute = partial(_run_minilm, _name_matrices(nodes)) if is_text else partial(_run_cnn, nodes)

    def upload(arrays: dict[str, Array], precision: str) -> Tensors:
        dtype = getattr(torch, precision)
        return {
            name: torch.from_numpy(array).to(device, dtype if array.dtype.kind == "f" else None)
            for name, array in arrays.items()
        }

    def run(constants: Tensors, precision: str) -> list[Array]:
        with torch.inference_mode():
            return [compute(constants | upload(inputs, precision)).float().cpu().numpy()]

    # Most CPUs have no float16 arithmetic, and take minutes over it.
    for precision in model.cases if device == "cuda" else ["float32"]:
        constants = upload(kit.arrays(model.constants), precision)
        yield (
            f"PyTorch {torch.__version__}, {device}",
            precision,
            partial(run, constants, precision),
        )
