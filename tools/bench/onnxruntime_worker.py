"""Times ONNX Runtime at its default, full optimisation, in a process of its own.

Takes MODEL INPUTS.npz THREADS REPEAT, and prints one JSON object.
"""

import json
import resource
import sys
import time

import numpy as np


def main(model: str, inputs: str, threads: int, repeat: int) -> None:
    # What Python and NumPy take is not ONNX Runtime's doing, so it is measured apart.
    python_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    start = time.perf_counter()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    creation = time.perf_counter() - start

    # Bound buffers keep Python's conversions out of the time.
    arrays = dict(np.load(inputs))
    binding = session.io_binding()
    for name, array in arrays.items():
        binding.bind_cpu_input(name, array)
    for output in session.get_outputs():
        binding.bind_output(output.name)
    times = []
    for _ in range(1 + repeat):
        start = time.perf_counter()
        session.run_with_iobinding(binding)
        times.append(time.perf_counter() - start)
    print(json.dumps({"ms": min(times) * 1e3, "creation_s": creation, "python_kb": python_kb}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
