"""Runs a float32 model in float64, to tell how much of an error is the model's own doing.

ONNX Runtime lacks float64 convolutions, so this uses the onnx package's evaluator.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from zoo.reference import Array


class _Window:
    """The places of a window's taps in a padded image."""

    def __init__(self, shape: Sequence[int], attributes: Mapping[str, Any]) -> None:
        plain = {"auto_pad": "NOTSET", "ceil_mode": 0, "output_shape": None}
        for name, value in plain.items():
            if attributes.get(name, value) != value:
                raise NotImplementedError(f"a window with {name} in float64")
        self.shape, rank = shape, len(shape)
        self.strides = np.array(attributes["strides"] or [1] * rank)
        self.dilations = np.array(attributes["dilations"] or [1] * rank)
        self.low, self.high = np.reshape(attributes["pads"] or [0] * 2 * rank, (2, rank))
        self.span = (np.array(shape) - 1) * self.dilations + 1

    def taps(self, counts: Sequence[int]) -> Iterator[tuple[Any, Any]]:
        """Each tap's index in the weights, and its pixels at `counts` places of the window."""
        for tap in np.ndindex(*self.shape):
            axes = zip(tap * self.dilations, counts, self.strides, strict=True)
            yield (..., *tap), (..., *(slice(at, at + n * step, step) for at, n, step in axes))

    def gather(self, x: Array, padding: float) -> Iterator[tuple[Any, Array]]:
        """Each tap's index in the weights, and what it reads of `x`."""
        pads = [(0, 0), (0, 0), *zip(self.low, self.high, strict=True)]
        padded = np.pad(x, pads, constant_values=padding)
        counts = (padded.shape[2:] - self.span) // self.strides + 1
        return ((tap, padded[pixels]) for tap, pixels in self.taps(counts))


def _mix_channels(matrices: Array, x: Array) -> Array:
    """Multiplies each pixel by [groups, outputs, inputs]."""
    mixed: Array = matrices @ x.reshape(len(x), len(matrices), matrices.shape[2], -1)
    return mixed.reshape(len(x), -1, *x.shape[2:])


def _by_group(weights: Array, groups: int) -> Array:
    return np.ascontiguousarray(weights).reshape(groups, -1, weights.shape[1])


def _add_bias(y: Array, bias: Array | None) -> tuple[Array]:
    return (y if bias is None else y + bias.reshape(-1, *[1] * (y.ndim - 2)),)


# The evaluator's own forms of these three would take minutes on a whole model.
class Conv(OpRun):
    def _run(self, x: Array, w: Array, b: Array | None = None, **attributes: Any) -> tuple[Array]:
        y: Any = 0
        for tap, pixels in _Window(w.shape[2:], attributes).gather(x, 0):
            y += _mix_channels(_by_group(w[tap], attributes["group"]), pixels)
        return _add_bias(y, b)


class ConvTranspose(OpRun):
    def _run(self, x: Array, w: Array, b: Array | None = None, **attributes: Any) -> tuple[Array]:
        window, groups = _Window(w.shape[2:], attributes), attributes["group"]
        sizes = (np.array(x.shape[2:]) - 1) * window.strides + window.span
        sizes += attributes["output_padding"] or 0
        y = np.zeros((len(x), w.shape[1] * groups, *sizes))
        for tap, pixels in window.taps(x.shape[2:]):
            y[pixels] += _mix_channels(_by_group(w[tap], groups).swapaxes(1, 2), x)
        inside: Any = (..., *map(slice, window.low, sizes - window.high))
        return _add_bias(y[inside], b)


class MaxPool(OpRun):
    def _run(self, x: Array, **attributes: Any) -> tuple[Array]:
        taps = _Window(attributes["kernel_shape"], attributes).gather(x, -np.inf)
        return (np.max([pixels for _, pixels in taps], axis=0),)


class Resize(OpRun):
    """Picks the pixels that float32 does: at a border, float64 may pick a neighbour."""

    def _run(self, x: Array, *operands: Any, **attributes: Any) -> tuple[Array]:
        modes = ("mode", "nearest_mode", "coordinate_transformation_mode")
        if len(operands) < 3 or [attributes[m] for m in modes] != [
            "nearest",
            "floor",
            "asymmetric",
        ]:
            raise NotImplementedError("this kind of Resize in float64")
        for axis, size in enumerate(operands[2]):
            scale = np.float32(size) / np.float32(x.shape[axis])
            x = x.take((np.arange(size, dtype=np.float32) / scale).astype(int), axis)
        return (x,)


def _widen(array: Array) -> Array:
    return array.astype(np.float64) if array.dtype == np.float32 else array


def _widen_graph(graph: onnx.GraphProto) -> None:
    tensors = list(graph.initializer)
    for attribute in (each for node in graph.node for each in node.attribute):
        if attribute.type == AttributeProto.TENSOR:
            tensors.append(attribute.t)
        elif attribute.type == AttributeProto.GRAPH:
            _widen_graph(attribute.g)
        elif attribute.name in ("to", "dtype") and attribute.i == TensorProto.FLOAT:
            attribute.i = TensorProto.DOUBLE
    for tensor in tensors:
        tensor.CopyFrom(numpy_helper.from_array(_widen(numpy_helper.to_array(tensor)), tensor.name))


class Float64Session:
    def __init__(self, path: Path) -> None:
        model = onnx.load(path)
        _widen_graph(model.graph)
        self._evaluator = ReferenceEvaluator(model, new_ops=[Conv, ConvTranspose, MaxPool, Resize])

    def run(self, inputs: Mapping[str, Array]) -> list[Array]:
        wide = {name: _widen(array) for name, array in inputs.items()}
        values: Any = self._evaluator.run(None, wide, intermediate=True)
        for name, value in values.items():
            if getattr(value, "dtype", None) == np.float32:
                raise NotImplementedError(f"'{name}' is still computed in float32")
        return [values[name] for name in self._evaluator.output_names]
