"""Real models on the opencl target."""

import onnx

from opencl_support import DRIVERS, OPENCL, assert_valid_spirv, count_copies, on_drivers
from support import check_model, with_models
from zoo.float16 import float16_tolerance
from zoo.inputs import sample_inputs
from zoo.reference import TOLERANCE

HALF = ["--target-opencl-mixed-precision"]
# With its made-up weights, storing the early layers as float16 alone costs 1.2e-2, on any target.
KEPT_WIDE = {"mobilenetv2": ["--keep-precision", "/conv_stem/*", "/blocks/blocks.[01]/*"]}

# A driver takes seconds to build a model, so each has one precision on each driver.
HALF_ON = {"resnet18": "pocl", "mobilenetv2": "intel", "efficientnet-b0": "pocl", "minilm": "intel"}


@with_models(*HALF_ON)
def test_every_node_runs_on_the_device(zoo_model, driver, request):
    name = request.node.callspec.params["zoo_model"]
    flags, tolerance = [], TOLERANCE
    if HALF_ON[name] == driver:
        flags, tolerance = [*HALF, *KEPT_WIDE.get(name, [])], 1e-2
    inputs = sample_inputs(zoo_model)
    if "attention_mask" in inputs:
        inputs = sample_inputs(zoo_model, batch=3, length=17)
        inputs["attention_mask"][-1, 9:] = 0
    artifact = check_model(zoo_model, inputs, flags=[*OPENCL, *flags], tolerance=tolerance)
    assert_valid_spirv(artifact)

    nodes = artifact.inspect()["nodes"]
    assert {node["target"] for node in nodes} == {"opencl"}
    source = onnx.load(zoo_model, load_external_data=False).graph.node
    heavy = {node.name for node in source if node.op_type in ("Conv", "Gemm", "MatMul")}
    assert heavy <= {node["name"] for node in nodes}
    assert count_copies(artifact) == {"upload": len(inputs), "download": 1}


@on_drivers(DRIVERS[0])
@with_models("mobilenetv2")
def test_plain_mixed_precision_errs_no_more_than_its_rounding_must(zoo_model, driver):
    inputs = sample_inputs(zoo_model)
    tolerance = float16_tolerance(zoo_model, inputs)
    artifact = check_model(zoo_model, inputs, flags=[*OPENCL, *HALF], tolerance=tolerance)
    products = [node for node in artifact.inspect()["nodes"] if node["op"] in ("Conv", "Gemm")]
    assert {(node["target"], node["dtype"]) for node in products} == {("opencl", "float16")}


@on_drivers(DRIVERS[0])
@with_models("resnet18")
def test_pooling_and_the_classifier_on_the_host(zoo_model, driver):
    flags = [*OPENCL, "--place", "MaxPool=llvm", "--place", "Gemm=llvm"]
    artifact = check_model(zoo_model, sample_inputs(zoo_model), flags=flags)
    nodes = artifact.inspect()["nodes"]
    assert [node["op"] for node in nodes if node["target"] == "llvm"] == ["MaxPool", "Gemm"]
    assert count_copies(artifact) == {"upload": 2, "download": 2}
