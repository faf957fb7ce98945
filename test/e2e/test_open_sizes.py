"""A build with symbolic sizes gives what one with pinned sizes does, and ONNX Runtime."""

import math

import numpy as np
import pytest

from dnnl_support import DNNL, needs_dnnl
from opencl_support import OPENCL, on_drivers
from support import assert_close, compile_model, f32, i64, make_model, rand, reference, rng

SYMBOLS = ["a", "b", "c", "d"]
# Each has pairs that broadcast one way, and in another the other way.
SIZES = [(1, 3, 3, 1), (5, 1, 5, 2), (2, 2, 1, 7), (0, 1, 1, 0), (1, 0, 3, 0)]
SCALES = [0.3, 0.5, 0.7, 1.3, 2, 3]


class RandomGraphs:
    """Adds nodes at random, and keeps those that are valid for all of `runs`."""

    def __init__(self, runs, with_layers):
        self.runs, self.with_layers = runs, with_layers
        self.nodes, self.declared, self.weights, self.shapes = [], {}, {}, {}
        for index in range(8):
            axes = [[*SYMBOLS, 1][choice] for choice in rng.integers(5, size=rng.integers(1, 4))]
            self.declared[f"x{index}"] = axes
            self.shapes[f"x{index}"] = [self.pin(axes, run) for run in runs]

    @staticmethod
    def pin(axes, run):
        return tuple(run[SYMBOLS.index(axis)] if axis in SYMBOLS else axis for axis in axes)

    def model(self, count):
        makers = [self.elementwise, self.where, self.expand, self.reshape, self.cut, self.resize]
        makers += [self.matmul] * self.with_layers
        outputs = []
        while len(outputs) < count:
            name = f"y{len(outputs)}"
            make, weights = rng.choice(makers), dict(self.weights)
            operands = rng.choice(list(self.shapes), 3)
            try:
                text, infer = make(name, *operands)
                shapes = list(map(infer, *(self.shapes[operand] for operand in operands)))
                # Models with layers refuse some runs in which a tensor is empty.
                if not all(self.with_layers <= math.prod(shape) <= 2000 for shape in shapes):
                    raise ValueError
            except ValueError:
                self.weights = weights
                continue
            self.nodes.append(text)
            self.shapes[name] = shapes
            outputs.append(name)
        options = {"outputs": outputs, "shapes": self.declared}
        return make_model("\n".join(self.nodes), self.inputs(0), self.weights, **options)

    def inputs(self, run):
        return {name: rand(*self.shapes[name][run]) for name in self.declared}

    def constant(self, array):
        self.weights[f"w{len(self.weights)}"] = array
        return f"w{len(self.weights) - 1}"

    def rank(self, name):
        return len(self.shapes[name][0])

    def elementwise(self, y, p, q, _):
        op = rng.choice(["Add", "Sub", "Mul", "Max"])
        return f"{y} = {op}({p}, {q})", lambda p, q, _: np.broadcast_shapes(p, q)

    def where(self, y, p, q, r):
        text = f"{y}_c = Less({p}, {self.constant(f32(0))})  {y} = Where({y}_c, {q}, {r})"
        return text, np.broadcast_shapes

    def expand(self, y, p, q, _):
        text = f"{y}_s = Shape({q})  {y} = Expand({p}, {y}_s)"
        return text, lambda p, q, _: np.broadcast_shapes(p, q)

    def matmul(self, y, p, q, _):
        last, before = self.constant(i64([-1])), self.constant(i64([-2]))
        text = f"""{y}_p = Unsqueeze({p}, {last})  {y}_q = Unsqueeze({q}, {before})
                   {y} = MatMul({y}_p, {y}_q)"""
        return text, lambda p, q, _: (*np.broadcast_shapes(p[:-1], q[:-1]), p[-1], q[-1])

    def reshape(self, y, p, q, _):
        """To some of the sizes of `q`, and perhaps a -1."""
        axes = rng.permutation(self.rank(q))[: rng.integers(1, 4)]
        rest = [-1] * rng.integers(2)

        def infer(p, q, _):
            if any(q[axis] == 0 for axis in axes[len(p) :]):
                raise ValueError
            shape = [q[axis] or p[at] for at, axis in enumerate(axes)]
            return np.empty(p).reshape(shape + rest).shape

        text = f"""{y}_s = Shape({q})  {y}_g = Gather({y}_s, {self.constant(i64(axes))})
                   {y}_t = Concat<axis=0>({y}_g, {self.constant(i64(rest))})
                   {y} = Reshape({p}, {y}_t)"""
        return text, infer

    def cut(self, y, p, *_):
        bounds = [self.constant(i64([bound])) for bound in (1, rng.choice([3, 2**63 - 1]))]
        end = self.weights[bounds[1]][0]
        text = f"{y} = Slice({p}, {', '.join(bounds)})"
        return text, lambda p, *_: (len(range(p[0])[1:end]), *p[1:])

    def resize(self, y, p, *_):
        scale = f32(rng.choice(SCALES))

        def infer(p, *_):
            length = int(f32(p[-1]) * scale)
            # ONNX Runtime ignores a scale that leaves the size as it is.
            if length == p[-1] != 0:
                raise ValueError
            return (*p[:-1], length)

        scales = self.constant(f32([1] * (self.rank(p) - 1) + [scale]))
        return f'{y} = Resize({p}, "", {scales})', infer


def check_random_graphs(with_layers, flags=(), pinned=0):
    runs = [run for run in SIZES if not (with_layers and 0 in run)]
    graphs = RandomGraphs(runs, with_layers)
    model = graphs.model(42)
    artifact = compile_model(model, *flags)
    for run in range(len(runs)):
        inputs = graphs.inputs(run)
        got = artifact.run(inputs)
        assert_close(got, reference(model, inputs))
        if run >= len(runs) - pinned:
            shapes = " ".join(f"{name}:{list(array.shape)}" for name, array in inputs.items())
            assert_close(got, compile_model(model, "--input-shapes", shapes).run(inputs))


@pytest.mark.parametrize("with_layers", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_random_graphs(seed, with_layers):
    check_random_graphs(with_layers, pinned=2)


@needs_dnnl
def test_random_graphs_with_dnnl():
    check_random_graphs(True, DNNL)


@on_drivers("pocl")
def test_random_graphs_on_a_device(driver):
    check_random_graphs(False, OPENCL)


FLOATS = {1: np.float32, 10: np.float16, 11: np.float64}
STEPS = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
ROUNDINGS = {"Floor": np.floor, "Ceil": np.ceil, "Round": np.round, "Identity": np.asarray}
FACTORS = [0.1, 0.25, 0.5, 0.7, 1.3, 1.5, 2, 3, 7, 160, 441]


def random_chain(index, code, lengths, weights):
    """Returns nodes that scale the length of `x` in floats, and what they give for `lengths`."""
    value, last = np.array(lengths).astype(FLOATS[code]), f"f{index}"
    nodes = [f"{last} = Cast<to={code}>(n)"]
    for step in range(rng.integers(1, 4)):
        op, name = rng.choice(list(STEPS)), f"v{index}_{step}"
        factor = np.array(rng.choice(FACTORS[: 7 if code == 10 else None]), value.dtype)
        weights[f"{name}_w"] = factor
        nodes.append(f"{name} = {op}({last}, {name}_w)")
        value, last = STEPS[op](value, factor), name
    rounding = rng.choice(list(ROUNDINGS))
    nodes.append(f"r{index} = {rounding}({last})  y{index} = Cast<to=7>(r{index})")
    return " ".join(nodes), ROUNDINGS[rounding](value)


@pytest.mark.parametrize(
    ("layer", "codes", "lengths"),
    [
        ("Relu(m)", [1, 1, 11], [0, 10, 90, 38121, 5592407, 2**24 + 1, 2**25 + 3]),
        ("MatMul(m, m)", [1, 1, 11], [0, 10, 90, 38121, 5592407, 7999999]),
        ("Relu(m)", [10], [0, 10, 90, 1365, 2049]),
    ],
)
def test_float_arithmetic_on_sizes_rounds(layer, codes, lengths):
    nodes, results, weights = ["n = Shape<end=1>(x)", f"layer = {layer}"], [], {}
    while len(results) < 60:
        with np.errstate(over="ignore"):
            text, values = random_chain(len(results), rng.choice(codes), lengths, weights)
        if np.isfinite(values).all():
            nodes.append(text)
            results.append(values.astype(np.int64))
    nodes.append(f"y = Concat<axis=0>({', '.join(f'y{index}' for index in range(60))})")
    inputs = {"x": rand(1, 0), "m": rand(2, 2)}
    model = make_model(
        "\n".join(nodes), inputs, weights, outputs=["y", "layer"], shapes={"x": ["length", 0]}
    )
    artifact = compile_model(model)
    for length, expected in zip(lengths, np.transpose(results), strict=True):
        inputs["x"] = rand(length, 0)
        assert_close(artifact.run(inputs)[:1], [expected])
    pinned = compile_model(model, "--input-shapes", f"x:[{lengths[-1]},0]")
    assert_close(pinned.run(inputs)[:1], [expected])


def test_resizing_an_open_width():
    """In float32, 1.3 times 90 is below 117, and 0.7 times 10 is not below 7."""
    weights = {"up": f32([1, 1, 1, 1.3]), "down": f32([1, 1, 1, 0.7])}
    body = 'u = Resize(x, "", up)  d = Resize(x, "", down)'
    shapes = {"x": ["batch", 2, 1, "width"]}
    model = make_model(body, {"x": rand(1, 2, 1, 1)}, weights, outputs="ud", shapes=shapes)
    artifact = compile_model(model)
    for width in [10, 90, 170, 180]:
        inputs = {"x": rand(1, 2, 1, width)}
        assert_close(artifact.run(inputs), reference(model, inputs))


def output_shapes(artifact):
    return [output["shape"] for output in artifact.inspect()["outputs"]]


def test_exact_scales_keep_sizes_simple():
    body = """c = Conv(x, w)  r = Resize(c, "", scales)
              s = Shape(x)  f = Cast<to=1>(s)  m = Mul(f, scales)  t = Cast<to=7>(m)
              z = Resize(x, "", "", t)
              o = Mul(f, odd)  u = Cast<to=7>(o)  v = Resize(x, "", "", u)  y = Conv(v, w)"""
    weights = {"w": rand(3, 3, 1, 1), "scales": f32([1, 1, 2, 0.5]), "odd": f32([1, 1, 1, 1.3])}
    inputs, shapes = {"x": rand(2, 3, 5, 90)}, {"x": ["n", 3, "h", "w"]}
    model = make_model(body, inputs, weights, outputs="rzy", shapes=shapes)
    artifact = compile_model(model)
    assert_close(artifact.run(inputs), reference(model, inputs))
    first, second, third = output_shapes(artifact)
    assert first == second == ["n", 3, "2 * h", "floordiv(w, 2)"]
    assert third[:3] == ["n", 3, "h"]
    assert "would round 16777217" in artifact.run_error({"x": rand(0, 3, 2**24 + 1, 2)})


def test_a_large_size_that_a_float_holds_is_not_refused():
    weights = {"w": rand(1, 1, 1), "scales": f32([1, 1, 0.5])}
    body = 'c = Conv(x, w)  y = Resize(c, "", scales)'
    model = make_model(body, {"x": rand(1, 1, 4)}, weights, shapes={"x": ["n", 1, "samples"]})
    (y,) = compile_model(model).run({"x": rand(0, 1, 100_000_000)})
    assert y.shape == (0, 1, 50_000_000)


def test_int32_arithmetic_on_sizes_wraps_or_is_refused():
    body = "s = Shape(x)  n = Cast<to=6>(s)  m = Mul(n, rate)  y = Cast<to=7>(m)"
    inputs, weights = {"x": rand(200_000, 1)}, {"rate": np.array(16000, np.int32)}
    plain = make_model(body, inputs, weights, shapes={"x": ["n", 1]})
    assert_close(compile_model(plain).run(inputs), reference(plain, inputs))
    weights["w"] = rand(1, 1)
    layered = make_model(f"{body}  z = MatMul(x, w)", inputs, weights, shapes={"x": ["n", 1]})
    assert "the size 3200000000 in int32" in compile_model(layered).run_error(inputs)


def test_computed_zeros_in_a_reshape():
    shapes = {"x": ["a", "b"], "z": ["c", "d"]}
    inputs = {"x": rand(1, 1), "z": rand(1, 1)}
    model = make_model("s = Shape(z)  y = Reshape(x, s)", inputs, shapes=shapes)
    artifact = compile_model(model)
    for x, z in [((2, 0), (0, 0)), ((2, 3), (0, 3)), ((2, 3), (0, 0)), ((2, 3), (3, 2))]:
        inputs = {"x": rand(*x), "z": rand(*z)}
        assert_close(artifact.run(inputs), reference(model, inputs))
    assert "cannot reshape" in artifact.run_error({"x": rand(2, 0), "z": rand(0, 3)})


@pytest.mark.parametrize("allow_zero", [0, 1])
def test_regrouping_between_layers_keeps_sizes_simple(allow_zero):
    body = f"""s = Shape(x)  r = Reshape(x, rows)  m = MatMul(r, w)
               y = Reshape<allowzero={allow_zero}>(m, s)"""
    weights, shapes = {"rows": i64([-1, 4]), "w": rand(4, 4)}, {"x": ["batch", "length", 4]}
    artifact = compile_model(make_model(body, {"x": rand(1, 1, 4)}, weights, shapes=shapes))
    assert output_shapes(artifact) == [["batch", "length", 4]]
    assert artifact.run({"x": rand(0, 3, 4)})[0].shape == (0, 3, 4)
    empty = {"x": rand(2, 0, 4)}
    if allow_zero:
        assert artifact.run(empty)[0].shape == (2, 0, 4)
    else:
        assert "axis 1 is 0, which would copy" in artifact.run_error(empty)
