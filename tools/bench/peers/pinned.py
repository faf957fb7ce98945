"""Fixes a model's sizes, for the peers that compile best, or only, that way."""

import onnx
import onnxruntime

from bench.peers import Job


def load_pinned(job: Job) -> onnx.ModelProto:
    model = onnx.load(job.model)
    for value in model.graph.input:
        sizes = value.type.tensor_type.shape.dim
        for size, given in zip(sizes, job.inputs[value.name].shape, strict=True):
            size.dim_value = given
    del model.graph.value_info[:]
    for value in model.graph.output:
        for size in value.type.tensor_type.shape.dim:
            size.ClearField("dim_param")

    # Folding the arithmetic on shapes makes the inner sizes known too. It adds no foreign op.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    folded = job.folder / "folded.onnx"
    options.optimized_model_filepath = str(folded)
    options.log_severity_level = 3
    onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    model = onnx.load(folded)
    folded.unlink()
    return model
