"""The node tests, sorted into kinds."""

import pickle
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_model_tests

from devtool.shell import CACHE

ORDINARY_TYPES = {
    onnx.TensorProto.DataType.Value(name)
    for name in (
        *("BOOL", "FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE"),
        *(f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)),
    )
}


class Kind(Enum):
    ORDINARY = "Ordinary tensors"
    RANDOM = "Random ops (types and shapes only)"
    SEQUENCE = "Sequences and optionals"
    OTHER_TYPE = "Strings, and numbers of other widths"
    OTHER_DOMAIN = "Other domains"


@dataclass(frozen=True)
class Case:
    name: str
    op: str
    """What it tests. In an `_expanded` case, the op's function body stands in for it."""
    kind: Kind
    model: onnx.ModelProto
    data: list[tuple[list[Any], list[Any]]]
    rtol: float
    atol: float


def _collect() -> list[TestCase]:
    """The package computes its cases when they are imported, which takes a while."""
    path = CACHE / f"onnx-{onnx.__version__}-numpy-{np.__version__}-node-tests.pickle"
    if not path.exists():
        with warnings.catch_warnings(action="ignore"):
            tests = load_model_tests(kind="node")
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=CACHE, delete=False) as file:
            pickle.dump(tests, file)
        Path(file.name).replace(path)
    cached: list[TestCase] = pickle.loads(path.read_bytes())
    return cached


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _nodes(attribute.g)


def _kind(graph: onnx.GraphProto, inputs: list[Any]) -> Kind:
    ops = {node.op_type for node in _nodes(graph)}
    types = [value.type for value in (*graph.input, *graph.output)]
    if any(node.domain for node in _nodes(graph)):
        return Kind.OTHER_DOMAIN
    if not all(each.HasField("tensor_type") for each in types) or any(
        ("Sequence" in op and op != "ReverseSequence") or op.startswith("Optional") for op in ops
    ):
        return Kind.SEQUENCE
    if any(each.tensor_type.elem_type not in ORDINARY_TYPES for each in types):
        return Kind.OTHER_TYPE
    drops = ops == {"Dropout"} and len(inputs) == 3 and all(inputs[1:])
    if drops or any(op.startswith(("Random", "Bernoulli", "Multinomial")) for op in ops):
        return Kind.RANDOM
    return Kind.ORDINARY


def _arrays(values: Any) -> list[Any]:
    return [onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values]


def load_cases() -> list[Case]:
    tests = {test.name: test for test in _collect()}
    models = {name: test.model for name, test in tests.items() if test.model}
    uses = Counter(op for model in models.values() for op in {n.op_type for n in model.graph.node})
    cases = []
    for name, model in sorted(models.items()):
        test, original = tests[name], models.get(name.partition("_expanded")[0], model)
        # Of several ops, the others only lead up to the rarest.
        op = min((node.op_type for node in original.graph.node), key=uses.__getitem__)
        data = [(_arrays(inputs), _arrays(outputs)) for inputs, outputs in test.data_sets or ()]
        kind = _kind(model.graph, data[0][0])
        cases.append(Case(name.removeprefix("test_"), op, kind, model, data, test.rtol, test.atol))
    return cases
