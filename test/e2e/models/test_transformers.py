"""Real transformers: one artifact for every batch size and length."""

import numpy as np

from support import Artifact, assert_close, check_model, rabbet, scratch, with_models
from zoo.catalog import SMALL_TRANSFORMERS
from zoo.inputs import sample_inputs
from zoo.reference import reference, reference_session

# "The quickest way to run a neural network is", in GPT-2's tokens.
PROMPT = [464, 46264, 835, 284, 1057, 257, 17019, 3127, 318]


def small(*architectures):
    return with_models(*(n for n in SMALL_TRANSFORMERS if n.split("-")[1] in architectures))


def compile_transformer(model, attentions):
    """Compiles a model, and checks that each of its attentions has become one op."""
    path = scratch("model.rbt")
    done = rabbet("compile", model, "-o", path, "--print-ir-before", "graph-to-tir")
    ir = done.stdout + done.stderr
    assert (ir.count("graph.attention "), ir.count("graph.softmax ")) == (attentions, 0)
    return Artifact(path)


def pad(mask):
    """Pads the first row on the right and the second on the left, and masks all of the third."""
    padding = mask.shape[1] // 3
    mask[0:1, mask.shape[1] - padding :] = 0
    mask[1:2, :padding] = 0
    mask[2:3] = 0


def check_sizes(artifact, model, sizes):
    """Compares with ONNX Runtime at each (batch, length[, cached]), on padded text."""
    session = reference_session(model)
    for size in sizes:
        inputs = sample_inputs(model, *size)
        if "attention_mask" in inputs:
            pad(inputs["attention_mask"])
        print("sizes:", size)
        assert_close(artifact.run(inputs), session.run(None, inputs))


def generate(artifact, model, prompt, steps):
    """Decodes greedily with Rabbet and with ONNX Runtime, each on its own cache.

    Every step's outputs must agree. Returns the tokens that each side chose.
    """
    session = reference_session(model)
    start = sample_inputs(model, length=len(prompt)) | {"input_ids": np.array([prompt])}
    cache_names = [name for name in start if name.startswith("past_key_values")]

    def next_inputs(outputs, length):
        return {
            "input_ids": outputs[0][:, -1:].argmax(-1),
            "attention_mask": np.ones((1, length + 1), np.int64),
            "position_ids": np.array([[length]]),
            **dict(zip(cache_names, outputs[1:], strict=True)),
        }

    ours = theirs = start
    our_tokens, their_tokens = [], []
    for length in range(len(prompt), len(prompt) + steps + 1):
        got, expected = artifact.run(ours), session.run(None, theirs)
        assert_close(got, expected)
        ours, theirs = next_inputs(got, length), next_inputs(expected, length)
        our_tokens.append(ours["input_ids"].item())
        their_tokens.append(theirs["input_ids"].item())
    return our_tokens, their_tokens


@with_models("minilm")
def test_minilm_at_every_size(zoo_model):
    sizes = [(1, 1), (8, 1), (1, 2), (2, 7), (3, 17), (4, 64), (5, 33), (6, 97), (7, 13)]
    sizes += [(1, 128), (8, 129), (1, 511), (3, 512)]
    check_sizes(compile_transformer(zoo_model, attentions=6), zoo_model, sizes)


@with_models("minilm")
def test_minilm_pinned(zoo_model):
    inputs = sample_inputs(zoo_model, batch=2, length=37)
    pad(inputs["attention_mask"])
    shapes = " ".join(f"{name}:[2,37]" for name in inputs)
    check_model(zoo_model, inputs, flags=["--input-shapes", shapes])


@with_models("vit-b16")
def test_vit_on_a_photograph(zoo_model, fetched):
    photographs = np.load(fetched("photographs").with_name("photographs.npz"))
    inputs = {"pixel_values": photographs["chelsea"]}
    artifact = compile_transformer(zoo_model, attentions=12)
    assert_close(artifact.run(inputs), reference(zoo_model, inputs))


@with_models("whisper-tiny-encoder")
def test_whisper_encoder(zoo_model):
    check_sizes(compile_transformer(zoo_model, attentions=4), zoo_model, [()])


@with_models("distilgpt2")
def test_distilgpt2_writes_the_same_32_tokens(zoo_model):
    artifact = compile_transformer(zoo_model, attentions=6)
    ours, theirs = generate(artifact, zoo_model, PROMPT, steps=31)
    assert ours == theirs


@with_models("small-llama-sdpa-dynamo")
def test_llama_serves_a_prompt_and_256_steps(zoo_model):
    artifact = compile_transformer(zoo_model, attentions=2)
    ours, theirs = generate(artifact, zoo_model, [token % 1000 for token in PROMPT], steps=256)
    assert ours == theirs


@with_models("llama-135m")
def test_llama_at_full_size(zoo_model):
    artifact = compile_transformer(zoo_model, attentions=30)
    check_sizes(artifact, zoo_model, [(1, 19, 0), (1, 1, 1024)])


@small("bert", "vit")
def test_every_export_of_an_encoder(zoo_model):
    artifact = compile_transformer(zoo_model, attentions=2)
    check_sizes(artifact, zoo_model, [(1, 1), (2, 5), (4, 67)])


@small("gpt2", "llama")
def test_every_export_of_a_decoder(zoo_model):
    artifact = compile_transformer(zoo_model, attentions=2)
    check_sizes(artifact, zoo_model, [(1, 1, 0), (4, 19, 0), (1, 1, 40), (4, 1, 7), (2, 9, 61)])
