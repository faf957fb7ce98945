"""What is measured."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    """A model of the zoo at batch 1, with `length` new tokens after `cached` earlier ones."""

    model: str
    length: int = 1
    cached: int = 0
    # Whether the sizes are given at compile time.
    pinned: bool = False


CNNS = {name: Case(name) for name in ("resnet18", "resnet50", "mobilenetv2", "efficientnet-b0")}

TRANSFORMERS = {
    "minilm": Case("minilm", length=128),
    "minilm-pinned": Case("minilm", length=128, pinned=True),
    "distilgpt2": Case("distilgpt2", length=16),
    "distilgpt2-step": Case("distilgpt2", cached=128),
    "llama-135m-step": Case("llama-135m", cached=1024),
    "vit-b16": Case("vit-b16"),
    "whisper-tiny-encoder": Case("whisper-tiny-encoder"),
}

ATTENTION = {f"attention-{length}": Case("attention", length=length) for length in (512, 5120)}

CASES = CNNS | TRANSFORMERS | ATTENTION
GROUPS = {"cnns": CNNS, "transformers": TRANSFORMERS, "attention": ATTENTION}
