"""Times CLBlast on the first device of the one driver that this process sees.

python -m bench.opencl.clblast FOLDER

It prints each layer's best time in ms, and leaves each result in FOLDER.
"""

import ctypes
import json
import sys
import time
from collections.abc import Callable
from ctypes import byref, c_float, c_int, c_size_t, c_void_p
from pathlib import Path

import numpy as np

from bench.opencl.layers import LAYERS, Conv, Floats, Layer, Matmul

ALL_DEVICES = 0xFFFFFFFF
READ_WRITE_AND_COPY = 1 | 1 << 5
ROW_MAJOR, NOT_TRANSPOSED, TRANSPOSED, CROSS_CORRELATION = 101, 111, 112, 151
RUNS = 2

Argument = int | float | c_void_p
Way = Callable[[], None]


def _convert(argument: object) -> object:
    """Integers go as 64 bits, which serves the narrower ones too."""
    if isinstance(argument, int):
        return c_size_t(argument)
    return c_float(argument) if isinstance(argument, float) else argument


class Device:
    def __init__(self) -> None:
        self.opencl = ctypes.CDLL("libOpenCL.so.1")
        self.clblast = ctypes.CDLL("libclblast.so.1")
        self.buffers: list[c_void_p] = []
        platform, device = c_void_p(), c_void_p()
        self._call(self.opencl, "clGetPlatformIDs", 1, byref(platform), None)
        self._call(self.opencl, "clGetDeviceIDs", platform, ALL_DEVICES, 1, byref(device), None)
        self.context = self._create("clCreateContext", None, 1, byref(device), None, None)
        self.queue = self._create("clCreateCommandQueue", self.context, device, 0)

    @staticmethod
    def _call(library: ctypes.CDLL, name: str, *arguments: object) -> None:
        if status := getattr(library, name)(*map(_convert, arguments)):
            sys.exit(f"{name} failed with status {status}")

    def _create(self, name: str, *arguments: object) -> c_void_p:
        function, status = getattr(self.opencl, name), c_int()
        function.restype = c_void_p
        handle = function(*map(_convert, arguments), byref(status))
        if status.value:
            sys.exit(f"{name} failed with status {status.value}")
        return c_void_p(handle)

    def upload(self, array: Floats) -> c_void_p:
        array = np.ascontiguousarray(array)
        arguments = self.context, READ_WRITE_AND_COPY, array.nbytes, array.ctypes.data
        self.buffers.append(self._create("clCreateBuffer", *arguments))
        return self.buffers[-1]

    def allocate(self, *shape: int) -> c_void_p:
        return self.upload(np.zeros(shape, np.float32))

    def download(self, buffer: c_void_p, *shape: int) -> Floats:
        array = np.empty(shape, np.float32)
        arguments = self.queue, buffer, 1, 0, array.nbytes, array.ctypes.data, 0, None, None
        self._call(self.opencl, "clEnqueueReadBuffer", *arguments)
        return array

    def release(self) -> None:
        while self.buffers:
            self._call(self.opencl, "clReleaseMemObject", self.buffers.pop())

    def blas(self, routine: str, *arguments: Argument) -> None:
        self._call(self.clblast, f"CLBlastS{routine}", *arguments, byref(self.queue), None)

    def gemm(self, shape: Matmul, lhs: c_void_p, rhs: c_void_p, result: c_void_p) -> None:
        m, n, k = shape.rows, shape.columns, shape.depth
        order = ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED
        self.blas("gemm", *order, m, n, k, 1.0, lhs, 0, k, rhs, 0, n, 0.0, result, 0, n)

    def time_ms(self, way: Way) -> float:
        """The best of a few runs, after one that builds the program."""
        times = []
        for _ in range(RUNS + 1):
            start = time.perf_counter()
            way()
            self._call(self.opencl, "clFinish", self.queue)
            times.append(time.perf_counter() - start)
        return min(times) * 1000


def _matmul_ways(device: Device, layer: Matmul, y: c_void_p) -> list[Way]:
    x, w = map(device.upload, layer.operands())
    depth, columns = layer.depth, layer.columns

    def gemv() -> None:
        shape = ROW_MAJOR, TRANSPOSED, depth, columns
        device.blas("gemv", *shape, 1.0, w, 0, columns, x, 0, 1, 0.0, y, 0, 1)

    return [lambda: device.gemm(layer, x, w, y)] + [gemv] * (layer.rows == 1)


def _conv_ways(device: Device, layer: Conv, y: c_void_p) -> list[Way]:
    """CLBlast's images are channels-first."""
    image, weights = layer.operands()
    x, w = device.upload(image.transpose(0, 3, 1, 2)), device.upload(weights)
    product = Matmul(layer.filters, layer.depth, layer.output_side**2)
    if layer.window == layer.stride == 1:
        return [lambda: device.gemm(product, w, x, y)]
    pairs = layer.side, layer.window, layer.window // 2, layer.stride, 1
    geometry = CROSS_CORRELATION, layer.channels, *(size for size in pairs for _ in "yx")
    columns = device.allocate(product.depth, product.columns)

    def unfolded() -> None:
        device.blas("im2col", *geometry, x, 0, columns, 0)
        device.gemm(product, w, columns, y)

    def direct() -> None:
        device.blas("convgemm", *geometry, layer.filters, 1, x, 0, w, 0, y, 0)

    return [unfolded, direct]


def measure(device: Device, layer: Layer) -> tuple[float, Floats]:
    """Returns the time and the result of the fastest way that CLBlast has."""
    if isinstance(layer, Matmul):
        shape, order = [layer.rows, layer.columns], [0, 1]
        y = device.allocate(*shape)
        ways = _matmul_ways(device, layer, y)
    else:
        shape, order = [1, layer.filters, layer.output_side, layer.output_side], [0, 2, 3, 1]
        y = device.allocate(*shape)
        ways = _conv_ways(device, layer, y)
    outcomes = [(device.time_ms(way), device.download(y, *shape)) for way in ways]
    device.release()
    ms, result = min(outcomes, key=lambda outcome: outcome[0])
    return ms, result.transpose(order)


def main(folder: Path) -> None:
    device = Device()
    times = []
    for number, layer in enumerate(LAYERS):
        ms, result = measure(device, layer)
        np.save(folder / f"clblast-{number}.npy", result)
        times.append(ms)
    print(json.dumps(times))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
