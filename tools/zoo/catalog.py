"""Names every model, and keeps them in the user's cache. Each is made on first use."""

import ast
import fcntl
import hashlib
import sys
from dataclasses import dataclass
from pathlib import Path

from devtool.install import install_python_packages, requirements
from devtool.shell import CACHE, EXPORT_VENV, PYTHON_ENV, DevError, run

MODELS = CACHE / "models"
RECIPES = Path(__file__).parent / "recipes"


@dataclass(frozen=True)
class Recipe:
    """A call `recipes.MODULE.FUNCTION(folder, *arguments)` that writes a model's files."""

    module: str
    function: str
    arguments: tuple[str, ...] = ()

    @property
    def needs_torch(self) -> bool:
        return self.module not in ("plain", "published")

    def fingerprint(self) -> str:
        """Changes when the code or the packages that make the model do."""
        sources = [RECIPES / f"{name}.py" for name in (self.module, "exporting")]
        code = [ast.dump(ast.parse(source.read_text())) for source in sources]
        return hashlib.sha256(repr((self, code, requirements("export.txt"))).encode()).hexdigest()


# Two-layer transformers, named ARCHITECTURE-ATTENTION-EXPORTER: each spells attention its own way.
SMALL_TRANSFORMERS = {
    f"small-{architecture}-{attention}-{exporter}": Recipe(
        "transformer", "small", (architecture, attention, exporter)
    )
    for architecture in ("bert", "gpt2", "llama", "vit")
    for attention, exporter in (
        ("eager", "opset14" if architecture == "llama" else "opset13"),
        ("sdpa", "torchscript"),
        ("eager", "dynamo"),
        ("sdpa", "dynamo"),
    )
}

CATALOG = {
    "resnet18": Recipe("cnn", "pretrained", ("resnet18.a1_in1k", "torchscript")),
    "resnet18-dynamo": Recipe("cnn", "pretrained", ("resnet18.a1_in1k", "dynamo")),
    "resnet50": Recipe("cnn", "pretrained", ("resnet50.a1_in1k", "torchscript")),
    "mobilenetv2": Recipe("cnn", "made_up", ("mobilenetv2_100", "torchscript")),
    "mobilenetv2-dynamo": Recipe("cnn", "made_up", ("mobilenetv2_100", "dynamo")),
    "mobilenetv2-opset10": Recipe("cnn", "made_up", ("mobilenetv2_100", "opset10")),
    "efficientnet-b0": Recipe("cnn", "made_up", ("efficientnet_b0", "torchscript")),
    "efficientnet-b0-dynamo": Recipe("cnn", "made_up", ("efficientnet_b0", "dynamo")),
    "convnext-t": Recipe("cnn", "made_up", ("convnext_tiny", "torchscript")),
    "densenet121": Recipe("cnn", "made_up", ("densenet121", "torchscript")),
    "resnet50-any-batch": Recipe("wider", "resnet50_any_batch"),
    "unet": Recipe("wider", "unet"),
    "ssdlite": Recipe("wider", "ssdlite"),
    "bert-base": Recipe("wider", "bert_base"),
    "matmul": Recipe("plain", "matmul"),
    "photographs": Recipe("cnn", "photographs"),
    "minilm": Recipe("plain", "minilm"),
    "attention": Recipe("plain", "attention"),
    "distilgpt2": Recipe("transformer", "distilgpt2"),
    "llama-135m": Recipe("transformer", "llama_135m"),
    "vit-b16": Recipe("transformer", "vit_b16"),
    "whisper-tiny-encoder": Recipe("transformer", "whisper_tiny_encoder"),
    "whisper-tiny-decoder": Recipe("encoder_decoder", "whisper_tiny_decoder"),
    "detr-resnet50": Recipe("encoder_decoder", "detr"),
    "minilm-int8": Recipe(
        "published", "download", ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    ),
    "piper-ljspeech": Recipe(
        "published",
        "download",
        ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    ),
    **SMALL_TRANSFORMERS,
}


def stamp(name: str) -> Path:
    """The file, written last, whose name records which recipe made a model."""
    return MODELS / name / f"recipe-{CATALOG[name].fingerprint()}"


def is_cached(name: str) -> bool:
    return stamp(name).exists()


def fetch(*names: str) -> None:
    """Makes the models that are not cached, in one process because PyTorch is slow to load."""
    if unknown := [name for name in names if name not in CATALOG]:
        raise DevError(f"unknown model '{unknown[0]}'. Known models: {', '.join(CATALOG)}")
    if all(map(is_cached, names)):
        return
    MODELS.mkdir(parents=True, exist_ok=True)
    with (MODELS / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        missing = [name for name in dict.fromkeys(names) if not is_cached(name)]
        python = Path(sys.executable)
        if any(CATALOG[name].needs_torch for name in missing):
            python = install_python_packages(EXPORT_VENV, "export.txt")
        run(python, "-m", "zoo.recipes", *missing, env=PYTHON_ENV)


def model_path(name: str) -> Path:
    fetch(name)
    return MODELS / name / "model.onnx"


def weight_bytes(model: Path) -> int:
    """Returns the size of a model with its external data, which is nearly all weights."""
    return sum(file.stat().st_size for file in model.parent.glob(f"{model.name}*"))
