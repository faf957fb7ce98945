"""Pretrained transformers whose decoders attend to an encoder's output."""

from pathlib import Path

import torch
import transformers

from zoo.recipes.exporting import export

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class _Detector(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        found = self.model(pixel_values=inputs[0], pixel_mask=inputs[1])
        return found.logits, found.pred_boxes


def detr(folder: Path) -> None:
    """For images of any size, which a mask lets differ within a batch."""
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    mask = torch.ones(2, 96, 128, dtype=torch.int64)
    mask[0, :, 64:] = 0
    inputs = {"pixel_values": torch.zeros(2, 3, 96, 128), "pixel_mask": mask}
    axes = {
        "pixel_values": {0: "batch", 2: "height", 3: "width"},
        "pixel_mask": {0: "batch", 1: "height", 2: "width"},
        "logits": {0: "batch"},
        "pred_boxes": {0: "batch"},
    }
    export(_Detector(model), folder, "torchscript", inputs, ["logits", "pred_boxes"], axes)


class _WhisperStep(torch.nn.Module):
    """Takes each layer's own keys and values, then those of the audio; gives its own back."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        tokens, *past = inputs
        config = self.model.config
        own, audio = (transformers.DynamicCache(config=config) for _ in range(2))
        for cache, first in ((own, 0), (audio, 2)):
            for layer, keys, values in zip(
                cache.layers, past[first::4], past[first + 1 :: 4], strict=True
            ):
                layer.lazy_initialization(keys, values)
                layer.keys, layer.values = keys, values
        # With the audio's keys and values cached, the encoder's output is not read.
        unread = torch.zeros(1, 1, config.d_model)
        logits = self.model(
            decoder_input_ids=tokens,
            encoder_outputs=(unread,),
            past_key_values=transformers.EncoderDecoderCache(own, audio),
        ).logits
        return logits, *(part for layer in own.layers for part in (layer.keys, layer.values))


def whisper_tiny_decoder(folder: Path) -> None:
    model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    heads = model.config.decoder_attention_heads
    width = model.config.d_model // heads
    inputs = {"input_ids": torch.ones(2, 5, dtype=torch.int64)}
    outputs = ["logits"]
    axes = {name: {0: "batch", 1: "length"} for name in ("input_ids", "logits")}
    for layer in range(model.config.decoder_layers):
        for part in ("key", "value"):
            past = f"past_key_values.{layer}.decoder.{part}"
            inputs[past] = torch.zeros(2, heads, 7, width)
            outputs.append(f"present.{layer}.decoder.{part}")
            axes[past], axes[outputs[-1]] = {0: "batch", 2: "cached"}, {0: "batch", 2: "total"}
        for part in ("key", "value"):
            audio = f"past_key_values.{layer}.encoder.{part}"
            inputs[audio] = torch.zeros(2, heads, model.config.max_source_positions, width)
            axes[audio] = {0: "batch"}
    export(_WhisperStep(model), folder, "torchscript", inputs, outputs, axes)
