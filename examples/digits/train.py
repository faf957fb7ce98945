"""Trains the demo's classifier, and writes digits.onnx and samples.npz beside this file.

The data is the copy in scikit-learn of "Optical Recognition of Handwritten Digits", by
E. Alpaydin and C. Kaynak (UCI Machine Learning Repository). Needs torch, onnx and scikit-learn.
"""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

HERE = Path(__file__).parent
HELD_OUT = 297


def convolution(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]


def train(images: torch.Tensor, labels: torch.Tensor, epochs: int = 20) -> nn.Module:
    model = nn.Sequential(
        *convolution(1, 16),
        *convolution(16, 32),
        nn.MaxPool2d(2),
        *convolution(32, 32),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, 10),
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    for _ in range(epochs):
        for batch in torch.randperm(len(images)).split(50):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()
        schedule.step()
    return nn.Sequential(*model, nn.Softmax(1)).eval()


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    images = torch.tensor(digits.images[:, None] / 16, dtype=torch.float32)
    labels = torch.tensor(digits.target)
    model = train(images[:-HELD_OUT], labels[:-HELD_OUT])

    images, labels = images[-HELD_OUT:], labels[-HELD_OUT:]
    right = int((model(images).argmax(1) == labels).sum())
    print(f"{right} of {HELD_OUT} held-out images are classified right")

    # The first held-out image of each digit, in order.
    samples = images[[labels.tolist().index(digit) for digit in range(10)]]
    np.savez_compressed(HERE / "samples.npz", images=samples.numpy())
    torch.onnx.export(
        model,
        (samples,),
        HERE / "digits.onnx",
        input_names=["images"],
        output_names=["probabilities"],
        dynamic_axes={"images": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    main()
