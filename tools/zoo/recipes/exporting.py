"""What the PyTorch recipes share: made-up weights and the two ONNX exporters."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch

# Maps an input's or output's name to the names of its symbolic axes.
Axes = Mapping[str, Mapping[int, str]]


def randomize(model: torch.nn.Module) -> None:
    """Gives seeded weights, scaled by fan-in, and random biases and norm scales.

    The usual zero biases and unit scales would hide a compiler that dropped them.
    """
    torch.manual_seed(0)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if name.endswith("bias"):
                parameter.normal_(std=0.1)
            elif parameter.ndim == 1:
                parameter.uniform_(0.5, 1.5)
            else:
                parameter.normal_(std=parameter[0].numel() ** -0.5)


def export(
    model: torch.nn.Module,
    folder: Path,
    exporter: str,
    inputs: Mapping[str, torch.Tensor],
    outputs: Sequence[str],
    axes: Axes | None = None,
) -> None:
    """Writes model.onnx. `exporter` is dynamo, torchscript, or opsetN for TorchScript's opset N."""
    options: dict[str, object]
    if exporter == "dynamo":
        shapes = axes and tuple(axes.get(name) for name in inputs)
        # The models take `*inputs`, which torch.export sees as one tuple.
        options = {"dynamo": True, "dynamic_shapes": shapes and (shapes,)}
    else:
        opset = 17 if exporter == "torchscript" else int(exporter.removeprefix("opset"))
        options = {"dynamo": False, "dynamic_axes": axes, "opset_version": opset}
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            model.eval(),
            tuple(inputs.values()),
            folder / "model.onnx",
            input_names=list(inputs),
            output_names=list(outputs),
            verbose=False,
            **options,
        )
