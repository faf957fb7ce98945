"""Pretrained models under `--mixed-precision`."""

import numpy as np

from support import assert_close, check_model, compile_model, with_models
from zoo.catalog import weight_bytes
from zoo.inputs import sample_inputs
from zoo.reference import reference


@with_models("resnet50", "vit-b16")
def test_same_answer_on_a_photograph(zoo_model, fetched):
    (name,) = sample_inputs(zoo_model)
    inputs = {name: np.load(fetched("photographs").with_name("photographs.npz"))["chelsea"]}
    got = compile_model(zoo_model, "--mixed-precision").run(inputs)
    expected = reference(zoo_model, inputs)
    assert_close(got, expected, 1e-2)
    assert got[0].argmax() == expected[0].argmax()


@with_models("minilm")
def test_padded_sentences_in_half_the_size(zoo_model):
    inputs = sample_inputs(zoo_model, batch=3, length=37)
    inputs["attention_mask"][1, 20:] = 0
    inputs["attention_mask"][2] = 0
    artifact = check_model(zoo_model, inputs, flags=["--mixed-precision"], tolerance=1e-2)
    assert artifact.path.stat().st_size <= 0.55 * weight_bytes(zoo_model)


@with_models("small-gpt2-eager-dynamo", "small-llama-sdpa-torchscript", "small-llama-sdpa-dynamo")
def test_a_step_late_in_a_text(zoo_model):
    inputs = sample_inputs(zoo_model, 2, 1, 61)
    check_model(zoo_model, inputs, flags=["--mixed-precision"], tolerance=1e-2)
