"""Image classifiers from timm, and photographs to show them."""

from pathlib import Path

import numpy as np
import skimage.data
import timm
import torch
from PIL import Image
from timm.data import create_transform

from zoo.recipes.exporting import export, randomize

IMAGE = (3, 224, 224)


def pretrained(folder: Path, name: str, exporter: str) -> None:
    _export(timm.create_model(name, pretrained=True), folder, exporter)


def made_up(folder: Path, name: str, exporter: str) -> None:
    model = timm.create_model(name)
    make_up(model, IMAGE)
    _export(model, folder, exporter)


def make_up(model: torch.nn.Module, image: tuple[int, ...]) -> None:
    randomize(model)
    # Statistics measured on real activations keep those from vanishing or blowing up.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.randn(4, *image))


def photographs(folder: Path) -> None:
    """Writes scikit-image's photographs, prepared as ImageNet classifiers take them."""
    prepare = create_transform(IMAGE, crop_pct=0.95, interpolation="bicubic")
    arrays = {
        name: prepare(Image.fromarray(getattr(skimage.data, name)()))[None].numpy()
        for name in ("astronaut", "chelsea", "coffee", "rocket")
    }
    np.savez(folder / "photographs.npz", **arrays)


def _export(model: torch.nn.Module, folder: Path, exporter: str) -> None:
    export(model, folder, exporter, {"input": torch.zeros(1, *IMAGE)}, ["logits"])
