"""Runs a model in ONNX Runtime, on a GPU if its build has a provider for one."""

from collections.abc import Callable, Iterator

import onnxruntime

from gpukit.script.contents import Array, Kit, Model

# With TF32, products would keep no more digits than float16 has.
PROVIDERS = {
    "CUDAExecutionProvider": {"use_tf32": "0"},
    "MIGraphXExecutionProvider": {},
    "CPUExecutionProvider": {},
}


def prepare(
    kit: Kit, model: Model, inputs: dict[str, Array]
) -> Iterator[tuple[str, str, Callable[[], list[Array]]]]:
    """Yields the runtime's name, a precision, and a function that does one run."""
    available = onnxruntime.get_available_providers()
    providers = [(name, options) for name, options in PROVIDERS.items() if name in available]
    session = onnxruntime.InferenceSession(kit.read(model.onnx), providers=providers)
    where = session.get_providers()[0].removesuffix("ExecutionProvider")
    name = f"ONNX Runtime {onnxruntime.__version__}, {where}"
    yield name, "float32", lambda: session.run(None, inputs)
