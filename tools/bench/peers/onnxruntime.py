"""ONNX Runtime at its default, full optimisation."""

import onnxruntime

from bench.peers import Job, Loaded


def load(job: Job) -> Loaded:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(job.model, options, providers=["CPUExecutionProvider"])

    # Bound buffers keep Python's conversions out of the time.
    binding = session.io_binding()
    for name, array in job.inputs.items():
        binding.bind_cpu_input(name, array)
    for output in session.get_outputs():
        binding.bind_output(output.name)
    return Loaded(lambda: session.run_with_iobinding(binding), binding.copy_outputs_to_cpu)
