"""Placing and partitioning, on the targets of test/mock, which really run their regions."""

import itertools
import json
import random

import pytest

from devtool.shell import BUILD
from support import (
    check,
    check_model,
    compile_error,
    compile_model,
    make_model,
    rabbet,
    rand,
    save,
    scratch,
    tool,
)

PLUGIN = ["--load-plugin", BUILD / "lib/libmock-plugin.so"]
MOCK = [*PLUGIN, "--target", "mock -epilogue=add,relu, llvm"]


@pytest.fixture(autouse=True)
def module_path(monkeypatch):
    monkeypatch.setenv("RABBET_MODULE_PATH", str(BUILD / "lib"))


def targets(artifact):
    return {node["name"]: node["target"] for node in artifact.inspect()["nodes"]}


@pytest.fixture
def inputs():
    return {"x": rand(2, 4, 6, 7)}


@pytest.fixture
def model(inputs):
    body = """a = Conv<pads=[1,1,1,1]>(x, u, bias)  b = Relu(a)  c = Tanh(b)
              d = Conv(c, v)  e = Add(d, b)  f = Conv(e, w)  g = Erf(f)  y = Relu(g)"""
    weights = {"u": rand(8, 4, 3, 3) / 4, "v": rand(8, 8, 1, 1) / 2, "w": rand(4, 8, 1, 1) / 4}
    return make_model(body, inputs, {**weights, "bias": rand(8)}, shapes={"x": ["n", 4, 6, 7]})


@pytest.mark.parametrize(
    ("body", "outputs"),
    [
        pytest.param("s = Sin(c)  y = Add(c, s)", "y", id="path-through-the-host"),
        pytest.param(
            "a = Relu(c)  y = Sin(a)  z = Cos(a)  p = Identity(x)", "yzap", id="shared-outputs"
        ),
        pytest.param("s = Add(c, r)  y = Relu(s)  z = Sin(r)", "yz", id="residual-is-read-again"),
        pytest.param("y = Relu(c)  z = Identity(y)", "yzc", id="inner-value-is-an-output"),
        pytest.param("y = Dropout(c)", "y", id="unused-input"),
    ],
)
@pytest.mark.parametrize("level", [0, 3])
def test_borders_of_a_region(body, outputs, level):
    artifact = check(
        f"c = Conv<pads=[1,1,1,1]>(x, w)  {body}",
        {"x": rand(1, 3, 5, 7), "r": rand(1, 4, 5, 7)},
        {"w": rand(4, 3, 3, 3)},
        outputs=outputs,
        flags=[*MOCK, "-O", level],
    )
    assert targets(artifact)["Conv_c"] == "mock"


@pytest.mark.parametrize("seed", range(6))
def test_random_graph_with_random_support(seed):
    choose = random.Random(seed)
    arities = {"MatMul": 2, "Add": 2, "Sub": 2, "Mul": 2, "Relu": 1, "Tanh": 1, "Sin": 1}
    values, nodes = ["w", "x"], []
    for index in range(20):
        op = "MatMul" if index % 5 == 0 else choose.choice(list(arities))
        operands = [choose.choice(values[1:][-3:]), choose.choice(values)][: arities[op]]
        nodes.append(f"v{index} = {op}({', '.join(operands)})")
        values.append(f"v{index}")
    names = [op.lower() for op in arities]
    first, second = (",".join(choose.sample(names, 4)) for _ in range(2))
    artifact = check(
        "  ".join(nodes),
        {"x": rand(3, 3)},
        {"w": rand(3, 3)},
        outputs=[*choose.sample(values[3:-1], 3), values[2], values[-1]],
        flags=[*PLUGIN, "--target", f"mock -ops={first}, spare -ops=matmul,{second}"],
    )
    assert targets(artifact)["MatMul_v0"] != "llvm"


PRECISIONS = {
    "wide": [],
    "half": ["--mixed-precision"],
    "half-on-host": ["--target-llvm-mixed-precision"],
    "half-on-mock": ["--target-mock-mixed-precision"],
}
LAYOUTS = {"plain": [], "blocked": ["--desired-layout", "NCHW4c"]}
PINS = {"free": [], "pinned": ["--place", "Conv_?=mock", "--place", "Conv_d=llvm"]}


@pytest.mark.parametrize(
    ("precision", "layout", "pins"), list(itertools.product(PRECISIONS, LAYOUTS, PINS))
)
def test_precision_layout_and_pins_combine(model, inputs, precision, layout, pins):
    flags = [*PLUGIN, "--target", "mock", *PRECISIONS[precision], *LAYOUTS[layout], *PINS[pins]]
    artifact = check_model(
        model, inputs, flags=flags, tolerance=2e-4 if precision == "wide" else 1e-2
    )
    nodes = {node["name"]: node for node in artifact.inspect()["nodes"]}
    for name in ("Conv_a", "Conv_d", "Conv_f"):
        on_host = pins == "pinned" and name == "Conv_d"
        is_low = precision in ("half", "half-on-host" if on_host else "half-on-mock")
        assert nodes[name]["target"] == ("llvm" if on_host else "mock")
        assert nodes[name]["dtype"] == ("float16" if is_low else "float32")
        assert (nodes[name]["layout"] == "NCHW4c") == (layout == "blocked")


def test_dump_and_inspect_give_each_nodes_target_and_reason(model):
    path = scratch("model.rbt")
    flags = [*MOCK, "--place", "Relu_b=llvm", "--dump-offloads"]
    text = rabbet("compile", save(model), "-o", path, *flags, "-").stdout
    assert text.splitlines() == [
        "total: 8",
        "mock: 4",
        "llvm: 4",
        "",
        "mock <- Conv_a (Conv): mock matches it as 'conv-epilogue'",
        "llvm <- Relu_b (Relu): pinned by 'Relu_b=llvm'",
        "llvm <- Tanh_c (Tanh): mock declined it: it has no tanh",
        "mock <- Conv_d (Conv): mock matches it as 'conv-epilogue'",
        "mock <- Add_e (Add): mock matches it as 'conv-epilogue'",
        "mock <- Conv_f (Conv): mock supports it",
        "llvm <- Erf_g (Erf): mock declined it: it has no erf",
        "llvm <- Relu_y (Relu): mock supports it, but its region would have no heavy op",
    ]
    dump = scratch("offloads.txt")
    nodes = compile_model(model, *flags, dump).inspect()["nodes"]
    assert dump.read_text() == text
    assert ["{target} <- {name} ({op}): {reason}".format(**node) for node in nodes] == (
        text.splitlines()[4:]
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            [*MOCK, "--place", "Tanh=mock"],
            "node 'Tanh_c' (Tanh): pinned by 'Tanh=mock', but mock declined it: it has no tanh",
        ),
        ([*PLUGIN, "--place", "Conv=mock"], "'mock' is not in --target"),
        ([*MOCK, "--place", "Conv=mock", "--disabled-pass", "graph-place"], "cannot be disabled"),
        (["--place", "Conv=llvm", "--pass-pipeline", "rabbet-compile"], "in place of --place"),
    ],
)
def test_a_pin_that_cannot_hold_is_an_error(model, flags, message):
    assert message in compile_error(model, *flags)


def test_a_pin_that_matches_nothing_warns(model):
    done = rabbet("compile", save(model), "-o", scratch("model.rbt"), "--place", "Gemm=llvm")
    assert "'Gemm' matches no op" in done.stderr


def test_pins_survive_a_config_a_printed_pipeline_and_a_cut(model):
    pins = ["Conv_[d,f]=llvm", "Relu_y=mock"]
    flags = [*MOCK, "--place", pins[0], "--place", pins[1]]
    artifact = compile_model(model, *flags)
    assert [targets(artifact)[name] for name in ("Conv_f", "Relu_y")] == ["llvm", "mock"]
    wanted = artifact.path.read_bytes()

    config = scratch("config.json")
    config.write_text(json.dumps({"place": pins}))
    assert compile_model(model, *MOCK, "--config", config).path.read_bytes() == wanted

    pipeline = rabbet("compile", *flags, "--print-pipeline").stdout.strip()
    assert compile_model(model, *PLUGIN, "-p", pipeline).path.read_bytes() == wanted

    imported = rabbet("import", save(model)).stdout
    for after in (",graph-partition", ",graph-convert-layout"):
        head = pipeline[: pipeline.index(after)] + ")"
        cut = tool("rabbet-opt", *PLUGIN, "-p", head, input=imported).stdout
        assert compile_model(cut, *PLUGIN).path.read_bytes() == wanted


def test_with_one_target_placing_changes_no_code(model):
    wanted = compile_model(model).path.read_bytes()
    assert compile_model(model, "--place", "*=llvm").path.read_bytes() == wanted
    tagged = tool("rabbet-opt", "--graph-place", input=rabbet("import", save(model)).stdout).stdout
    assert 'graph.target = "llvm"' in tagged
    assert compile_model(tagged).path.read_bytes() == wanted
