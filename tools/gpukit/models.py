"""Adds the models to time, with made-up weights that take almost no room in a kit."""

import itertools
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from devtool.shell import RABBET, run
from gpukit.artifacts import BASELINE_CPU, check_within
from gpukit.script.contents import Array, Case, KitWriter, Model, describe_type
from zoo.float16 import float16_tolerance
from zoo.reference import TOLERANCE, reference

PRECISIONS = {"float32": [], "float16": ["--target-opencl-mixed-precision"]}

# Primes, so that no stride of a kernel is a multiple, and a wrong index reads a wrong weight.
# Layers take turns with them: under one period, a layer's terms would all add up the same way.
PERIODS = (239, 241, 251, 257, 263, 269, 271)
LARGEST_KEPT = 1 << 14


def make_weights_periodic(model: onnx.ModelProto) -> None:
    """Fills each large weight with a short random pattern, which still repeats once packed."""
    rng, periods = np.random.default_rng(0), itertools.cycle(PERIODS)
    for tensor in model.graph.initializer:
        weights = numpy_helper.to_array(tensor)
        if weights.dtype == np.float32 and weights.size > LARGEST_KEPT:
            pattern = rng.standard_normal(next(periods), np.float32)
            pattern = (pattern - pattern.mean()) / pattern.std() * weights.std()
            tensor.CopyFrom(numpy_helper.from_array(np.resize(pattern, weights.shape), tensor.name))


def _add_plain_graph(writer: KitWriter, graph: onnx.GraphProto) -> tuple[str, str]:
    """Returns the files of the nodes and of the constants."""
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        if node.op_type == "Constant":
            constants[node.output[0]] = numpy_helper.to_array(attributes["value"])
        else:
            names = {"name": node.name, "inputs": list(node.input), "output": node.output[0]}
            nodes.append({"op": node.op_type, "attributes": attributes, **names})
    return writer.add_file(json.dumps(nodes).encode()), writer.add_arrays(constants)


def add_model(
    writer: KitWriter, name: str, source: Path, inputs: Mapping[str, Array], description: str
) -> None:
    """Compiles a model in each precision, for the opencl target's `-device=description`."""
    model = onnx.load(source)
    make_weights_periodic(model)
    with tempfile.TemporaryDirectory() as folder:
        path, artifact = Path(folder) / "model.onnx", Path(folder) / "model.rbt"
        onnx.save(model, path)
        expected = reference(path, inputs)
        tolerances = {"float32": TOLERANCE, "float16": float16_tolerance(path, inputs)}
        target = ["--target", f"opencl -device={description}, llvm", *BASELINE_CPU]
        cases = {}
        for precision, flags in PRECISIONS.items():
            run(RABBET, "compile", path, "-o", artifact, *target, *flags, capture=True)
            cases[precision] = Case(
                f"{name} {precision}",
                writer.add_file(artifact.read_bytes()),
                writer.add_arrays(inputs),
                types=[describe_type(output) for output in expected],
                checks=[
                    check_within(writer, index, output, tolerances[precision])
                    for index, output in enumerate(expected)
                ],
            )
        file = writer.add_file(path.read_bytes())
    writer.add_record(Model(name, cases, file, *_add_plain_graph(writer, model.graph)))
