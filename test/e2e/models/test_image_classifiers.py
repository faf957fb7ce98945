"""Real convolutional networks, from both of PyTorch's exporters."""

import numpy as np

from support import assert_close, check_model, compile_model, with_models
from zoo.catalog import weight_bytes
from zoo.inputs import sample_inputs
from zoo.reference import reference, reference_session

IMAGENET_CATS = range(281, 286)


def top_five(logits):
    return np.argsort(-logits[0])[:5].tolist()


def assert_small(artifact, model):
    assert artifact.path.stat().st_size <= 2.5 * weight_bytes(model) + 1e6


@with_models("resnet18", "resnet18-dynamo", "resnet50")
def test_pretrained_resnet_on_photographs(zoo_model, fetched):
    artifact = compile_model(zoo_model)
    assert_small(artifact, zoo_model)
    session = reference_session(zoo_model)
    answers = {}
    for name, image in np.load(fetched("photographs").with_name("photographs.npz")).items():
        expected = session.run(None, {"input": image})
        got = artifact.run({"input": image})
        assert_close(got, expected)
        answers[name] = top_five(got[0])
        assert answers[name] == top_five(expected[0]), name
    assert answers["chelsea"][0] in IMAGENET_CATS


@with_models(
    "mobilenetv2",
    "mobilenetv2-dynamo",
    "mobilenetv2-opset10",
    "efficientnet-b0",
    "efficientnet-b0-dynamo",
)
def test_mobile_network(zoo_model):
    assert_small(check_model(zoo_model, sample_inputs(zoo_model)), zoo_model)


@with_models("resnet18")
def test_without_winograd(zoo_model):
    artifact = check_model(
        zoo_model, sample_inputs(zoo_model), flags=["--target-llvm-winograd=false"]
    )
    assert artifact.path.stat().st_size <= 1.05 * weight_bytes(zoo_model) + 1e6


@with_models("efficientnet-b0")
def test_any_number_of_threads(zoo_model):
    inputs = sample_inputs(zoo_model)
    expected = reference(zoo_model, inputs)
    artifact = compile_model(zoo_model)
    for threads in (1, 2, 3, 7):
        assert_close(artifact.run(inputs, "--threads", threads), expected)
