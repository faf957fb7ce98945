"""Many independent nodes in one model, so that they share one compile."""

import numpy as np
from onnx.reference import ReferenceEvaluator

from support import TOLERANCE, assert_close, compile_model, error, make_model, reference, rng


def integers(*shape, low=-9, high=9, dtype=np.int64):
    return np.asarray(rng.integers(low, high, shape, endpoint=True), dtype)


def booleans(*shape):
    return np.asarray(rng.random(shape) < 0.5)


def onnx_reference(model, inputs):
    """ONNX's own evaluator, for what ONNX Runtime lacks."""
    return [np.asarray(output) for output in ReferenceEvaluator(model).run(None, inputs)]


class Weight:
    """Marks an array as an initializer. Lists and numbers are initializers anyway."""

    def __init__(self, array):
        self.array = array


class Symbolic:
    """An input whose sizes are symbols, but for the `fixed` axes."""

    def __init__(self, array, fixed=()):
        self.array = array
        self.fixed = fixed


class Cases:
    def __init__(self, opset=21):
        self.opset = opset
        self.nodes, self.inputs, self.weights, self.shapes = [], {}, {}, {}
        self.titles, self.expected = {}, {}

    def add(self, op, *operands, outputs=1, expected=None):
        """Adds a node such as `Softmax<axis=0>`. `expected` stands in for ONNX Runtime."""
        case = len(self.nodes)
        names = [self._declare(f"x{case}_{i}", operand) for i, operand in enumerate(operands)]
        results = [f"y{case}_{i}" for i in range(outputs)]
        self.nodes.append((results, f"{', '.join(results)} = {op}({', '.join(names)})"))
        for result in results:
            self.titles[result] = f"{op}({', '.join(map(self._describe, names))})"
        if expected is not None:
            self.expected[results[0]] = np.asarray(expected)

    def _declare(self, name, operand):
        if operand is None:
            return '""'
        if isinstance(operand, np.ndarray):
            self.inputs[name] = operand
        elif isinstance(operand, Symbolic):
            self.inputs[name] = operand.array
            self.shapes[name] = [
                size if axis in operand.fixed else f"{name}_{axis}"
                for axis, size in enumerate(operand.array.shape)
            ]
        elif isinstance(operand, Weight):
            self.weights[name] = operand.array
        else:
            self.weights[name] = np.array(
                operand, np.float32 if type(operand) is float else np.int64
            )
        return name

    def _describe(self, name):
        array = self.inputs.get(name, self.weights.get(name))
        if array is None:
            return name
        if name in self.weights and array.size <= 8:
            return str(array.tolist())
        return f"{'symbolic ' * (name in self.shapes)}{array.dtype}{list(array.shape)}"

    def _model(self, nodes):
        body = "\n".join(text for _, text in nodes)
        outputs = [result for results, _ in nodes for result in results]
        options = {"outputs": outputs, "opset": self.opset, "shapes": self.shapes}
        return make_model(body, self.inputs, self.weights, **options), outputs

    def check(self, tolerance=TOLERANCE, *, oracle=reference, flags=(), slack=0):
        """Compiles and runs all cases, and names each one that is wrong.

        Small integers may differ by `slack`.
        """
        expected = dict(self.expected)
        if unknown := [node for node in self.nodes if node[0][0] not in expected]:
            model, outputs = self._model(unknown)
            expected.update(zip(outputs, oracle(model, self.inputs), strict=True))
        model, outputs = self._model(self.nodes)
        wrong = []
        for name, got in zip(outputs, compile_model(model, *flags).run(self.inputs), strict=True):
            wanted = expected[name]
            try:
                if slack and wanted.dtype.kind in "iu":
                    np.testing.assert_allclose(got, wanted, rtol=0, atol=slack, strict=True)
                else:
                    assert_close([got], [wanted], tolerance)
            except AssertionError:
                wrong.append(f"{name} = {self.titles[name]} errs by {error([got], [wanted]):.3g}")
        assert not wrong, "\n".join(wrong)
