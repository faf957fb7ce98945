"""OpenVINO in f32 and latency mode, with the model reshaped to the inputs, as it advises."""

import sys
from typing import Any, cast

from bench.peers import Job, Loaded

# Without this package OpenVINO sends no usage reports.
sys.modules["openvino_telemetry"] = cast(Any, None)

import openvino  # noqa: E402


def load(job: Job) -> Loaded:
    core = openvino.Core()
    model = core.read_model(job.model)
    model.reshape({name: list(array.shape) for name, array in job.inputs.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": job.threads,
        # A virtual machine may show its cores as two halves of one.
        "ENABLE_HYPER_THREADING": True,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    for name, array in job.inputs.items():
        request.set_tensor(name, openvino.Tensor(array))
    return Loaded(
        lambda: request.infer(share_outputs=True),
        lambda: [tensor.data for tensor in request.output_tensors],
    )
