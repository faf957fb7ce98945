"""IREE for this CPU, at O3 with data tiling, as its guide to CPUs advises."""

import sys
from pathlib import Path

import iree.runtime
import onnx

from bench.peers import Job, Loaded
from bench.peers.pinned import load_pinned
from devtool.shell import run
from zoo.reference import Array

FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-opt-data-tiling",
    # The default is too small for a transformer's norms.
    "--iree-llvmcpu-stack-allocation-limit=131072",
]


def build(job: Job) -> None:
    tools = Path(sys.executable).parent
    pinned, imported = job.folder / "pinned.onnx", job.folder / "iree.mlir"
    try:
        onnx.save(load_pinned(job), pinned)
        run(tools / "iree-import-onnx", pinned, "--opset-version", "17", "-o", imported)
        run(tools / "iree-compile", imported, *FLAGS, "-o", job.folder / "iree.vmfb")
    finally:
        pinned.unlink(missing_ok=True)
        imported.unlink(missing_ok=True)


def load(job: Job) -> Loaded:
    iree.runtime.flags.parse_flags(f"--task_topology_group_count={job.threads}")
    driver = "local-task" if job.threads > 1 else "local-sync"
    module = iree.runtime.load_vm_flatbuffer_file(str(job.folder / "iree.vmfb"), driver=driver)
    name = next(name for name in module.vm_module.function_names if "$" not in name)
    function, device = module[name], module._context.config.device
    inputs = [iree.runtime.asdevicearray(device, array) for array in job.inputs.values()]

    def fetch() -> list[Array]:
        results = function(*inputs)
        return [each.to_host() for each in (results if isinstance(results, tuple) else [results])]

    return Loaded(lambda: function(*inputs), fetch)
