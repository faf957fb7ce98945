"""Transformers, exported with the input and output names that Hugging Face's own files have."""

from pathlib import Path

import torch
import transformers

from zoo.recipes.exporting import export, randomize

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

TOKENS = {0: "batch", 1: "length"}


def distilgpt2(folder: Path) -> None:
    model = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    _export_decoder(model, folder, "torchscript")


def llama_135m(folder: Path) -> None:
    """The shape of SmolLM2-135M, with made-up weights."""
    config = transformers.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        max_position_embeddings=8192,
        tie_word_embeddings=True,
    )
    model = transformers.LlamaForCausalLM(config)
    randomize(model)
    _export_decoder(model, folder, "torchscript")


def vit_b16(folder: Path) -> None:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    inputs = {"pixel_values": torch.zeros(1, 3, 224, 224)}
    export(_Encoder(model, list(inputs)), folder, "torchscript", inputs, ["logits"])


def whisper_tiny_encoder(folder: Path) -> None:
    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    inputs = {"input_features": torch.zeros(1, 80, 3000)}
    export(_Encoder(model, list(inputs)), folder, "torchscript", inputs, ["last_hidden_state"])


def small(folder: Path, architecture: str, attention: str, exporter: str) -> None:
    """Two layers with made-up weights, in sizes that fill no vector or tile exactly."""
    common = {
        "hidden_size": 72,
        "num_hidden_layers": 2,
        "num_attention_heads": 6,
        "attn_implementation": attention,
    }
    text = {**common, "vocab_size": 1009, "max_position_embeddings": 512}
    if architecture == "bert":
        config = transformers.BertConfig(**text, intermediate_size=116)
        model, write = transformers.BertModel(config, add_pooling_layer=False), _export_bert
    elif architecture == "gpt2":
        config = transformers.GPT2Config(**text, n_inner=116)
        model, write = transformers.GPT2LMHeadModel(config), _export_decoder
    elif architecture == "llama":
        config = transformers.LlamaConfig(**text, intermediate_size=116, num_key_value_heads=2)
        model, write = transformers.LlamaForCausalLM(config), _export_decoder
    else:
        config = transformers.ViTConfig(
            **common, intermediate_size=116, image_size=40, patch_size=8, num_labels=10
        )
        model, write = transformers.ViTForImageClassification(config), _export_vit
    randomize(model)
    write(model, folder, exporter)


class _Encoder(torch.nn.Module):
    """Takes tensors by position, as the exporters pass them, and gives the first result."""

    def __init__(self, model: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


class _Decoder(torch.nn.Module):
    """Takes and gives the cache as plain tensors: each layer's keys, then its values."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        tokens, mask, positions, *past = inputs
        cache = transformers.DynamicCache(config=self.model.config)
        for layer, keys, values in zip(cache.layers, past[::2], past[1::2], strict=True):
            layer.lazy_initialization(keys, values)
            layer.keys, layer.values = keys, values
        logits = self.model(
            tokens, attention_mask=mask, position_ids=positions, past_key_values=cache
        ).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def _padded_mask(batch: int, length: int) -> torch.Tensor:
    """Has a zero, since a mask of all ones would be left out of a trace."""
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[0, 0] = 0
    return mask


def _export_bert(model: torch.nn.Module, folder: Path, exporter: str) -> None:
    inputs = {
        "input_ids": torch.ones(2, 5, dtype=torch.int64),
        "attention_mask": _padded_mask(2, 5),
        "token_type_ids": torch.zeros(2, 5, dtype=torch.int64),
    }
    axes = dict.fromkeys([*inputs, "last_hidden_state"], TOKENS)
    export(_Encoder(model, list(inputs)), folder, exporter, inputs, ["last_hidden_state"], axes)


def _export_vit(model: torch.nn.Module, folder: Path, exporter: str) -> None:
    side = model.config.image_size
    inputs = {"pixel_values": torch.zeros(2, 3, side, side)}
    axes = {"pixel_values": {0: "batch"}, "logits": {0: "batch"}}
    export(_Encoder(model, list(inputs)), folder, exporter, inputs, ["logits"], axes)


def _export_decoder(model: torch.nn.Module, folder: Path, exporter: str) -> None:
    config = model.config
    batch, length, cached = 2, 5, 7
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    width = config.hidden_size // config.num_attention_heads
    inputs = {
        "input_ids": torch.ones(batch, length, dtype=torch.int64),
        "attention_mask": _padded_mask(batch, cached + length),
        "position_ids": torch.arange(cached, cached + length).repeat(batch, 1),
    }
    outputs = ["logits"]
    axes = dict.fromkeys(["input_ids", "position_ids", "logits"], TOKENS)
    axes["attention_mask"] = {0: "batch", 1: "total"}
    for layer in range(config.num_hidden_layers):
        for part in ("key", "value"):
            past, present = f"past_key_values.{layer}.{part}", f"present.{layer}.{part}"
            inputs[past] = torch.zeros(batch, heads, cached, width)
            outputs.append(present)
            axes[past], axes[present] = {0: "batch", 2: "cached"}, {0: "batch", 2: "total"}
    export(_Decoder(model), folder, exporter, inputs, outputs, axes)
