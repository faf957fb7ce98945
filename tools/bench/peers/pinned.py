"""Fixes a model's sizes, for the peers that compile best, or only, that way."""

import onnx

from bench.peers import Job


def load_pinned(job: Job) -> onnx.ModelProto:
    model = onnx.load(job.model)
    for value in model.graph.input:
        sizes = value.type.tensor_type.shape.dim
        for size, given in zip(sizes, job.inputs[value.name].shape, strict=True):
            size.dim_value = given
    return model
