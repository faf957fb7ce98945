"""Models that only the benchmarks use: other architectures, and larger batches."""

from pathlib import Path

import timm
import torch
import torchvision
import transformers

from zoo.recipes.cnn import make_up
from zoo.recipes.exporting import export
from zoo.recipes.transformer import _export_bert


def resnet50_any_batch(folder: Path) -> None:
    model = timm.create_model("resnet50.a1_in1k", pretrained=True)
    axes = {"input": {0: "batch"}, "logits": {0: "batch"}}
    export(model, folder, "torchscript", {"input": torch.zeros(2, 3, 224, 224)}, ["logits"], axes)


def bert_base(folder: Path) -> None:
    name = "google-bert/bert-base-uncased"
    model = transformers.BertModel.from_pretrained(name, add_pooling_layer=False)
    _export_bert(model, folder, "torchscript")


def unet(folder: Path) -> None:
    """Ronneberger's U-Net with padding, at half its width: 32 to 512 channels."""
    model = torch.nn.Sequential(_UNet(3, 32, levels=4), torch.nn.Conv2d(32, 2, 1))
    _export_made_up(model, folder, 256, ["mask"])


def ssdlite(folder: Path) -> None:
    """SSDLite on MobileNetV3, up to its boxes and scores."""
    detector = torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)
    _export_made_up(_Heads(detector), folder, 320, ["boxes", "scores"])


class _UNet(torch.nn.Module):
    def __init__(self, inputs: int, width: int, levels: int) -> None:
        super().__init__()
        self.down = _two_convolutions(inputs, width)
        self.below = None
        if levels:
            self.below = torch.nn.Sequential(
                torch.nn.MaxPool2d(2),
                _UNet(width, 2 * width, levels - 1),
                torch.nn.ConvTranspose2d(2 * width, width, 2, stride=2),
            )
            self.up = _two_convolutions(2 * width, width)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        features = self.down(image)
        if self.below is None:
            return features
        return self.up(torch.cat([features, self.below(features)], dim=1))


def _two_convolutions(inputs: int, width: int) -> torch.nn.Module:
    layers = []
    for channels in (inputs, width):
        layers.append(torch.nn.Conv2d(channels, width, 3, padding=1, bias=False))
        layers += [torch.nn.BatchNorm2d(width), torch.nn.ReLU()]
    return torch.nn.Sequential(*layers)


class _Heads(torch.nn.Module):
    def __init__(self, detector: torch.nn.Module) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, ...]:
        heads = self.detector.head(list(self.detector.backbone(image).values()))
        return heads["bbox_regression"], heads["cls_logits"]


def _export_made_up(model: torch.nn.Module, folder: Path, side: int, outputs: list[str]) -> None:
    make_up(model, (3, side, side))
    export(model, folder, "torchscript", {"input": torch.zeros(1, 3, side, side)}, outputs)
