"""What is measured."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    """A model of the zoo with `length` new tokens after `cached` earlier ones."""

    model: str
    length: int = 1
    cached: int = 0
    batch: int = 1
    # Whether the sizes are given at compile time.
    pinned: bool = False

    @property
    def is_step(self) -> bool:
        """One token after a cache: such a run is bound by reading the weights."""
        return self.cached > 0 and self.length == 1


CNNS = {
    "resnet18": Case("resnet18"),
    "resnet50": Case("resnet50"),
    "resnet50-batch16": Case("resnet50-any-batch", batch=16, pinned=True),
    "mobilenetv2": Case("mobilenetv2"),
    "efficientnet-b0": Case("efficientnet-b0"),
    "convnext-t": Case("convnext-t"),
    "densenet121": Case("densenet121"),
    "unet": Case("unet"),
    "ssdlite": Case("ssdlite"),
}

TRANSFORMERS = {
    "minilm": Case("minilm", length=128),
    "minilm-pinned": Case("minilm", length=128, pinned=True),
    "bert-base-batch8": Case("bert-base", length=128, batch=8),
    "distilgpt2": Case("distilgpt2", length=16),
    "distilgpt2-step": Case("distilgpt2", cached=128),
    "llama-135m": Case("llama-135m", length=128),
    "llama-135m-step": Case("llama-135m", cached=1024),
    "vit-b16": Case("vit-b16"),
    "whisper-tiny-encoder": Case("whisper-tiny-encoder"),
}

KERNELS = {
    "matmul": Case("matmul", length=1024),
    **{f"attention-{length}": Case("attention", length=length) for length in (512, 5120)},
}

CASES = CNNS | TRANSFORMERS | KERNELS
GROUPS = {"cnns": CNNS, "transformers": TRANSFORMERS, "kernels": KERNELS}
