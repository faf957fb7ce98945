"""Apache TVM's Relax with its default pipeline for this CPU. Tuning, which takes hours, is off."""

import os

import tvm
from tvm.relax.frontend.onnx import from_onnx

from bench.peers import Job, Loaded
from bench.peers.pinned import load_pinned
from zoo.reference import Array


def build(job: Job) -> None:
    target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
    module = tvm.relax.transform.DecomposeOpsForInference()(from_onnx(load_pinned(job)))
    pipeline = tvm.relax.get_default_pipeline(target)
    tvm.compile(module, target, relax_pipeline=pipeline).export_library(str(job.folder / "tvm.so"))


def load(job: Job) -> Loaded:
    os.environ["TVM_NUM_THREADS"] = str(job.threads)
    library = tvm.runtime.load_module(str(job.folder / "tvm.so"))
    machine = tvm.relax.VirtualMachine(library, tvm.cpu())
    machine.set_input("main", *map(tvm.runtime.tensor, job.inputs.values()))

    def fetch() -> list[Array]:
        results = machine.get_outputs("main")
        return [each.numpy() for each in (results if isinstance(results, tuple) else [results])]

    return Loaded(lambda: machine.invoke_stateful("main"), fetch)
