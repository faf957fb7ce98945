"""The models that need no exporter."""

import shutil
from pathlib import Path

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
