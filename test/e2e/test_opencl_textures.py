"""`-device=adreno` reads the operands of products through images, or else as buffers."""

import re

import pytest

from opencl_support import assert_valid_spirv, run_in_oclgrind, use_driver
from support import assert_close, compile_model, make_model, rabbet, rand, reference, save_arrays

ADRENO = ["--target", "opencl -device=adreno, llvm"]
HALF = ["--target-opencl-mixed-precision"]
HALF_SUMS = [*HALF, "--target-opencl-mixed-precision-acc-type", "float16"]


def make_block():
    """A convolution, a depthwise one and a pointwise one, on images of any size."""
    weights = {"a": rand(12, 8, 3, 3) / 4, "b": rand(12, 1, 3, 3), "c": rand(8, 12, 1, 1)}
    body = """p = Conv<pads=[1,1,1,1]>(x, a)  r = Relu(p)
              q = Conv<group=12, pads=[1,1,1,1]>(r, b)  s = Conv(q, c)  y = Add(s, x)"""
    return make_model(body, {"x": rand(1, 8, 1, 1)}, weights, shapes={"x": ["n", 8, "h", "w"]})


def count_image_reads(artifact, inputs):
    """Returns, for each kernel that Oclgrind runs, how many texels it reads."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        use_driver("oclgrind", monkeypatch)
        monkeypatch.setenv("OCLGRIND_INST_COUNTS", "1")
        report = rabbet("run", artifact.path, "-i", save_arrays(inputs)).stdout
    return [
        sum(int(count.replace(",", "")) for count in re.findall(r"([\d,]+) - .*read_image", kernel))
        for kernel in report.split("Instructions executed for kernel")[1:]
    ]


@pytest.mark.parametrize(
    ("flags", "tolerance"),
    [([], 2e-4), (HALF, 1e-2), (HALF_SUMS, 1e-2)],
    ids=["f32", "f16", "sums"],
)
def test_textures_of_any_size(flags, tolerance, driver):
    model = make_block()
    artifact = compile_model(model, *ADRENO, *flags)
    assert_valid_spirv(artifact)
    # Less than a row of texels, whole rows, and rows with a part of one.
    for sizes in [(1, 8, 2, 3), (2, 8, 8, 8), (3, 8, 13, 11), (0, 8, 4, 4)]:
        inputs = {"x": rand(*sizes)}
        assert_close(artifact.run(inputs, "--repeat", "2"), reference(model, inputs), tolerance)


@pytest.mark.parametrize(("flags", "tolerance"), [([], 2e-4), (HALF, 1e-2)], ids=["f32", "f16"])
def test_activations_and_weights_are_read_as_images(flags, tolerance):
    model, inputs = make_block(), {"x": rand(1, 8, 7, 5)}
    artifact = compile_model(model, *ADRENO, *flags, "--dump-code", "opencl")
    layouts = {node["layout"] for node in artifact.inspect()["nodes"] if node["op"] == "Conv"}
    assert layouts == {"NCHW4c"}
    source = artifact.path.with_suffix(".rbt.opencl").read_text()
    # Two of the three also have a form for few rows.
    assert source.count("image2d_t texture1") == 5
    assert sum(map(bool, count_image_reads(artifact, inputs))) == 3
    assert_close(run_in_oclgrind(artifact, inputs), reference(model, inputs), tolerance)


def test_a_tensor_past_the_limit_is_read_as_a_buffer(driver):
    """An image of 16 x 18 holds each weight, and the activations while they are small."""
    model = make_block()
    artifact = compile_model(model, *ADRENO, "--target-opencl-texture-limit", "18")
    for sizes, with_images in [((9, 9), 3), ((10, 10), 1), ((13, 12), 0)]:
        inputs = {"x": rand(1, 8, *sizes)}
        assert_close(artifact.run(inputs), reference(model, inputs))
        assert sum(map(bool, count_image_reads(artifact, inputs))) == with_images
