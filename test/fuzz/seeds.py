"""Writes a fuzzer's first inputs: `seeds.py NAME FOLDER`."""

import io
import struct
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from devtool.shell import RABBET


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def arrays():
    x = np.arange(6).reshape(2, 3)
    for dtype in ["?", "i1", ">u2", "i4", "i8", "u8", "f2", ">f4", "f8"]:
        yield saved(np.save, x.astype(dtype))
        native = x.astype(dtype.lstrip(">"))
        yield numpy_helper.from_array(native, "x").SerializeToString()
        element = helper.np_dtype_to_tensor_dtype(native.dtype)
        yield helper.make_tensor("x", element, x.shape, native.ravel()).SerializeToString()
    yield saved(np.save, np.asfortranarray(x))
    yield saved(np.savez, x=x, y=np.float32(1))
    yield saved(np.savez_compressed, x)


def artifact():
    """A description alone, and a file with a few bytes in place of its code."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        g (float[n, 2] x) => (float[n, 2] y) <float[2, 2] w = {1, 2, 3, 4}> { y = MatMul(x, w) }
    """)
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, Path(folder, "model.onnx"))
        subprocess.run([RABBET, "compile", "model.onnx"], cwd=folder, check=True)
        whole = Path(folder, "model.rbt").read_bytes()
    start, length = struct.unpack_from("<QQ", whole, 16)
    description = whole[start : start + length]
    yield description
    sections = struct.pack("<8Q", start, length, start + length, 4, 4096, 16, 0, 0)
    yield (whole[:16] + sections + description).ljust(4096 + 16, b"\0")


def target():
    yield b"llvm -mcpu=haswell -mattr=+sha,-fma -winograd"
    yield b"dnnl -mixed-precision -mixed-precision-ops=conv,matmul, llvm -mtriple=aarch64-linux-gnu"
    yield b"opencl, llvm -mcpu=\"x86-64\\x2dv3\" -mattr='+avx2'"
    yield b'{"kind": "dnnl", "host": {"kind": "llvm", "mattr": ["+avx2"], "winograd": false}}'
    yield b'["dnnl", {"kind": "llvm", "mcpu": "znver3"}]'


def shapes():
    yield b"x:[1,3,224,224] mask:[1,-1]"
    yield b"\"a:[b\" : [ ], 'c d':[0]; input:0:[2]"


def small_operand(name, array):
    """In the typed fields, which the mutator changes."""
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor(name, element, array.shape, array.ravel())


def importer():
    """ONNX's node tests. Short lists become constants, since axes and shapes have to be."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    for case in cases:
        graph = case.model.graph
        for declared, array in list(zip(graph.input, case.data_sets[0][0], strict=False))[1:]:
            is_list = isinstance(array, np.ndarray | np.generic) and array.ndim < 2
            if is_list and array.size <= 8 and array.dtype in (np.int64, np.float32):
                graph.initializer.append(small_operand(declared.name, array))
                graph.input.remove(declared)
        for output in graph.output:
            output.ClearField("type")
        if case.model.ByteSize() < 4000:
            yield case.model.SerializeToString()


if __name__ == "__main__":
    name, folder = sys.argv[1:]
    for index, seed in enumerate(globals()[name]()):
        Path(folder, f"{index:04}").write_bytes(seed)
