"""Ranks sentences by how near they are in meaning to the first, with all-MiniLM-L6-v2.

Needs `rabbet` on PATH, and the packages numpy, huggingface_hub and tokenizers.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "A man is playing a guitar.",
    "The stock market fell sharply on Monday.",
    "Someone strums a musical instrument.",
    "A man is cooking dinner.",
]


def embed(sentences: list[str], folder: Path) -> NDArray[np.float64]:
    """Returns a unit vector for each sentence."""
    artifact, inputs, outputs = (folder / name for name in ("minilm.rbt", "in.npz", "out.npz"))
    model = hf_hub_download(MODEL, "onnx/model.onnx")
    subprocess.run(["rabbet", "compile", model, "-o", artifact], check=True)

    # The artifact takes any batch size and length, so pad only to the longest sentence.
    tokenizer = Tokenizer.from_pretrained(MODEL).compile()
    rows = tokenizer.encode_batch([*sentences], padding=Padding())
    mask = np.array([row.attention_mask for row in rows])
    np.savez(
        inputs,
        input_ids=[row.ids for row in rows],
        attention_mask=mask,
        token_type_ids=[row.type_ids for row in rows],
    )
    subprocess.run(["rabbet", "run", artifact, "-i", inputs, "-o", outputs], check=True)

    vectors: NDArray[np.float64] = (np.load(outputs)["output_0"] * mask[..., None]).sum(axis=1)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def main() -> None:
    sentences = sys.argv[1:] or SENTENCES
    with tempfile.TemporaryDirectory() as folder:
        vectors = embed(sentences, Path(folder))
    for similarity, sentence in sorted(zip(vectors @ vectors[0], sentences, strict=True))[::-1]:
        print(f"{similarity:5.2f}  {sentence}")


if __name__ == "__main__":
    main()
