"""The convolutions and matrix products of ResNet-50 and of MiniLM on 128 tokens."""

from dataclasses import dataclass

import numpy as np
import onnx
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def _seeded(seed: int, *shape: int) -> Floats:
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32)


def _model(body: str, x: Floats, weights: Floats) -> onnx.ModelProto:
    sizes = ",".join(map(str, x.shape))
    graph = onnx.parser.parse_graph(f"layer (float[{sizes}] x) => () {{ {body} }}")
    graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    graph.output.append(onnx.ValueInfoProto(name="y"))
    opsets = [onnx.helper.make_opsetid("", 17)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8)
    return onnx.shape_inference.infer_shapes(model)


@dataclass(frozen=True)
class Matmul:
    rows: int
    depth: int
    columns: int

    def __str__(self) -> str:
        return f"matmul {self.rows}x{self.depth}x{self.columns}"

    @property
    def flops(self) -> int:
        return 2 * self.rows * self.depth * self.columns

    def operands(self) -> tuple[Floats, Floats]:
        return _seeded(0, self.rows, self.depth), _seeded(1, self.depth, self.columns)

    def model(self) -> onnx.ModelProto:
        return _model("y = MatMul(x, w)", *self.operands())


@dataclass(frozen=True)
class Conv:
    """Of a square image, padded by half the window. It is channels-last, as within a model."""

    side: int
    channels: int
    filters: int
    window: int = 1
    stride: int = 1

    def __str__(self) -> str:
        window = f"{self.window}x{self.window}" + f"/{self.stride}" * (self.stride > 1)
        return f"conv {window} {self.side}x{self.side} {self.channels}>{self.filters}"

    @property
    def output_side(self) -> int:
        return self.side // self.stride

    @property
    def depth(self) -> int:
        return self.channels * self.window**2

    @property
    def flops(self) -> int:
        return 2 * self.output_side**2 * self.depth * self.filters

    def operands(self) -> tuple[Floats, Floats]:
        return (
            _seeded(0, 1, self.side, self.side, self.channels),
            _seeded(1, self.filters, self.channels, self.window, self.window),
        )

    def model(self) -> onnx.ModelProto:
        body = f"""first = Transpose<perm=[0,3,1,2]>(x)
            sums = Conv<pads={[self.window // 2] * 4}, strides={[self.stride] * 2}>(first, w)
            y = Transpose<perm=[0,2,3,1]>(sums)"""
        return _model(body, *self.operands())


Layer = Matmul | Conv


def _resnet50() -> list[Layer]:
    layers: list[Layer] = [Conv(224, 3, 64, window=7, stride=2), Conv(56, 64, 64)]
    for side, width in (56, 64), (28, 128), (14, 256), (7, 512):
        if side < 56:
            layers += [
                Conv(2 * side, 2 * width, width),
                Conv(2 * side, width, width, window=3, stride=2),
                Conv(2 * side, 2 * width, 4 * width, stride=2),
            ]
        layers += [
            Conv(side, 4 * width, width),
            Conv(side, width, width, window=3),
            Conv(side, width, 4 * width),
        ]
    return [*layers, Matmul(1, 2048, 1000)]


LAYERS = [*_resnet50(), Matmul(128, 384, 384), Matmul(128, 384, 1536), Matmul(128, 1536, 384)]
