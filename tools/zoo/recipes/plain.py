"""The models that need no exporter."""

import shutil
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download


def minilm(folder: Path) -> None:
    """The published file, unmodified."""
    published = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    shutil.copyfile(published, folder / "model.onnx")


def attention(folder: Path) -> None:
    """One attention alone, to show how its memory grows with the length."""
    heads = "float[1, 4, length, 64]"
    text = f"""
        <ir_version: 8, opset_import: ["": 17]>
        attention ({heads} q, {heads} k, {heads} v) => ({heads} y) <float scale = {{0.125}}> {{
            keys = Transpose<perm = [0, 1, 3, 2]>(k)
            products = MatMul(q, keys)
            scores = Mul(products, scale)
            weights = Softmax(scores)
            y = MatMul(weights, v)
        }}"""
    onnx.save(onnx.parser.parse_model(text), folder / "model.onnx")


def matmul(folder: Path) -> None:
    """One large product with a constant matrix, to show how near the FMA peak it comes."""
    text = """
        <ir_version: 8, opset_import: ["": 17]>
        matmul (float[length, 1024] x) => (float[length, 1024] y) { y = MatMul(x, w) }"""
    model = onnx.parser.parse_model(text)
    weights = np.random.default_rng(0).standard_normal((1024, 1024), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, folder / "model.onnx")
