"""Models as ONNX Runtime's optimiser saves them."""

import numpy as np
import onnx
import onnxruntime
import pytest
from cases import Cases, Symbolic, Weight

from support import check_model, compile_error, f32, make_model, rand, reference, scratch

MS = "com.microsoft"


def optimize(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(scratch("optimized.onnx"))
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return onnx.load(options.optimized_model_filepath)


def test_every_activation_that_it_fuses(target_flags):
    shared = ["Relu", "Tanh", "Sigmoid", "LeakyRelu<alpha=0.3>", "HardSigmoid<alpha=0.4, beta=0.2>"]
    dense = [
        "Elu<alpha=0.7>",
        "Selu<gamma=1.5>",
        "Softplus",
        "Softsign",
        "ThresholdedRelu<alpha=0.2>",
    ]
    conv, gemm = "Conv<pads=[1,0,1,0], group=2>(x, w#, b)", "Gemm<alpha=2.0, transB=1>(r, m#, b)"
    layers = [(conv, f"{name}(c#)") for name in shared] + [(conv, "Clip(c#, low, high)")]
    layers += [(gemm, f"{name}(c#)") for name in shared + dense]
    weights = {"b": rand(6), "low": f32(-0.2), "high": f32(0.6)}
    body = ""
    for index, (layer, activation) in enumerate(layers):
        body += f"c# = {layer}  y# = {activation}\n".replace("#", str(index))
        weights |= {f"w{index}": rand(6, 2, 3, 3)} if layer == conv else {f"m{index}": rand(6, 5)}
    inputs = {"x": rand(2, 4, 7, 5), "r": rand(3, 5)}
    model = make_model(body, inputs, weights, outputs=[f"y{i}" for i in range(len(layers))])
    optimized = optimize(model)
    assert {node.op_type for node in optimized.graph.node} == {"FusedConv", "FusedGemm"}
    check_model(optimized, inputs, flags=target_flags, expected=reference(model, inputs))


def test_other_forms(target_flags):
    cases = Cases()
    x, w, z = Symbolic(rand(2, 3, 7, 5), fixed=[1]), Weight(rand(4, 3, 3, 3)), rand(2, 4, 5, 3)
    cases.add(f'{MS}.FusedConv<activation="Relu">', x, w, Weight(rand(4)), Symbolic(z))
    cases.add(f"{MS}.FusedConv", x, w, None, z)
    cases.add(f'{MS}.FusedConv<activation="HardSwish">', x, w)
    for name in ("ScaledTanh", "ParametricSoftplus"):
        op = f'{MS}.FusedGemm<activation="{name}", activation_alpha=2.0, activation_beta=0.5>'
        cases.add(op, rand(3, 5), rand(5, 4))
    cases.add(f"{MS}.TransposeMatMul<transA=1, alpha=0.5>", rand(5, 3), rand(5, 4))
    cases.check(flags=target_flags)


def test_a_quantized_average_counts_its_overhang(target_flags):
    cases = Cases()
    x = np.uint8(rand(2, 3, 8, 6, low=0, high=255))
    parameters = 0.1, Weight(np.array(100, np.uint8)), 0.13, Weight(np.array(90, np.uint8))
    for counts in (0, 1):
        for pads in ([0, 0, 0, 0], [1, 0, 1, 2]):
            window = f"kernel_shape=[3,3], strides=[2,2], pads={pads}, ceil_mode=1"
            op = f"{MS}.QLinearAveragePool<{window}, count_include_pad={counts}>"
            cases.add(op, Symbolic(x, fixed=[1]), *parameters)
    cases.check(flags=target_flags, slack=1)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f'y = {MS}.FusedConv<activation="Foo">(x, w)', "names the unknown function 'Foo'"),
        (f'y = {MS}.FusedConv<activation="Clip">(x, w)', "Clip takes 2 of 'activation_params'"),
        (f'y = {MS}.FusedConv(x, w, "", w)', "'w' must have the shape [1, 2, 3]"),
    ],
)
def test_refusals(body, message):
    assert message in compile_error(make_model(body, {"x": rand(1, 2, 3)}, {"w": rand(2, 2, 1)}))
