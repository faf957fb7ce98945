"""Model-local functions."""

import resource

import numpy as np
import onnx
import pytest

from support import check_model, compile_error, compile_model, f32, make_model, rabbet, rand, save

X = {"x": rand(2, 3)}


def parse(body, *functions, inputs="float[2,3] x", outputs="float[2,3] y"):
    """A function may start with more of its header, up to a `|`."""
    opsets = 'opset_import: ["": 18, "my": 1]'
    text = f"<ir_version: 10, {opsets}> g ({inputs}) => ({outputs}) {{ {body} }}"
    for function in functions:
        header, _, definition = function.rpartition("|")
        own = "" if "opset_import" in header else f", {opsets}"
        text += f'\n<domain: "my"{header}{own}> {definition}'
    return onnx.parser.parse_model(text)


def test_nested_calls_keep_their_names_apart():
    model = parse(
        't = my.Outer(x)  "t/t" = Neg(x)  u = my.Outer("t/t")  y = Sub(t, u)',
        "Outer (y) => (x) { t = my.Inner(y)  u = my.Inner(t)  x = Add(t, u) }",
        "Inner (x) => (y) { t = Sin(x)  y = Mul(t, x) }",
    )
    check_model(model, X)


def test_attributes_are_given_passed_on_defaulted_or_left_out():
    model = parse(
        "a = my.Outer<slope=0.5>(x)  b = my.Outer(x)  c = my.Bare(x)  y = Sum(a, b, c)",
        "Outer <slope: float = 0.25> (x) => (y) { y = my.Bare<s: float = @slope>(x) }",
        "Bare <s> (x) => (y) { y = LeakyRelu<alpha: float = @s>(x) }",
    )
    x = X["x"]
    check_model(model, X, expected=[np.where(x < 0, x * f32(0.76), x * 3)])


def test_optional_inputs_and_outputs():
    model = parse(
        'high = Constant<value_float=0.1>()  a = my.F(x)  "", b = my.F(x, "", high)  y = Add(a, b)',
        "F (x, low, high) => (y, z) { y = Clip(x, low, high)  z = Neg(y) }",
    )
    check_model(model, X, expected=[X["x"] - np.minimum(X["x"], f32(0.1))])


def test_an_output_may_be_an_input_or_another_output():
    model = parse("a, b, c = my.F(x)  y = Sum(a, b, c)", "F (x) => (x, e, e) { e = Exp(x) }")
    check_model(model, X, expected=[X["x"] + 2 * np.exp(X["x"])])


def test_overloads():
    model = parse(
        "a = my.F:first(x)  y = my.F:second(a)",
        ', overload: "first" | F (x) => (y) { y = Exp(x) }',
        ', overload: "second" | F (x) => (y) { y = Neg(x) }',
    )
    check_model(model, X, expected=[-np.exp(X["x"])])


def test_a_function_has_its_own_opset():
    model = parse(
        "y = my.Old(x)",
        ', opset_import: ["": 11] | Old (x) => (y) { y = Softmax<axis=0>(x) }',
    )
    check_model(model, X, expected=[np.exp(X["x"]) / np.exp(X["x"]).sum()])


@pytest.mark.parametrize("versions", [(11, 13), (13, 11)])
def test_the_highest_import_of_an_opset_counts(versions):
    imports = f'opset_import: ["": {versions[0]}, "ai.onnx": {versions[1]}]'
    expected = [np.exp(X["x"]) / np.exp(X["x"]).sum(axis=0)]
    softmax = "y = Softmax<axis=0>(x)"
    model = onnx.parser.parse_model(
        f"<ir_version: 8, {imports}> g (float[2,3] x) => (y) {{ {softmax} }}"
    )
    check_model(model, X, expected=expected)
    check_model(
        parse("y = my.F(x)", f", {imports} | F (x) => (y) {{ {softmax} }}"), X, expected=expected
    )


def shadowing(names, opset):
    """Calls a function of the default domain for each of the `names`, which negates."""
    body = " ".join(f"{name} = {name}(x)" for name in names)
    model = make_model(body, X, outputs=names, opset=opset)
    model.ir_version = 10
    negate = [onnx.helper.make_node("Neg", ["x"], ["y"])]
    for name, output in zip(names, model.graph.output, strict=True):
        output.ClearField("type")
        function = onnx.helper.make_function("", name, ["x"], ["y"], negate, model.opset_import)
        model.functions.append(function)
    return model


def test_a_standard_op_goes_before_a_function_of_its_name():
    check_model(shadowing(["Relu", "Softsign", "Mish"], 18), X)


@pytest.mark.parametrize("opset", [7, 13, 19])
def test_a_function_stands_in_for_an_op_of_a_later_opset(opset):
    schemas = [each for each in onnx.defs.get_all_schemas_with_history() if not each.domain]
    present = {each.name for each in schemas if each.since_version <= opset}
    later = sorted({each.name for each in schemas} - present)
    check_model(shadowing(later, opset), X, expected=[-X["x"]] * len(later))


@pytest.mark.parametrize("flag", [False, True])
def test_calls_within_graphs_within_functions(flag):
    model = parse(
        """t = Cos(x)
           y = If<then_branch = a () => (float[2,3] r) { r = my.Choose<s=0.5>(c, t) },
                  else_branch = b () => (float[2,3] r) { n = Not(c) r = my.Choose<s=2.0>(n, x) }
               >(c)""",
        """Choose <s> (c, v) => (y) {
             t = Neg(v)
             y = If<then_branch = a () => (float[2,3] x) { x = LeakyRelu<alpha: float = @s>(t) },
                    else_branch = b () => (float[2,3] x) { x = Identity(v) }>(c) }""",
        inputs="float[2,3] x, bool c",
    )
    t, slope = (-np.cos(X["x"]), 0.5) if flag else (-X["x"], 2)
    check_model(model, {**X, "c": np.array(flag)}, expected=[np.where(t < 0, t * slope, t)])


def test_nodes_are_named_after_their_call():
    model = parse(
        "[block] h = my.F(x, w)  [last] y = MatMul(h, w)",
        "F (x, w) => (y) { [product] y = MatMul(x, w) }",
        inputs="float[2,3] x, float[3,3] w",
    )
    nodes = compile_model(model, "--mixed-precision", "--keep-precision", "block").inspect()[
        "nodes"
    ]
    assert {node["name"]: node["dtype"] for node in nodes} == {
        "block/product": "float32",
        "last": "float16",
    }


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        (["F (x) => (y) { y = my.G(x) }", "G (x) => (y) { y = my.F(x) }"], "'F' calls itself"),
        (["F (x) => (y) { y = Neg(x) }"] * 2, "defines the function 'F' twice"),
        (["F () => (y) { y = Constant<value_int=1>() }"], "has 0 inputs"),
        (["F (v) => (y) { y = Neg(x) }"], "'call/x'"),
        (["F (x) => (y) { [inner] y = my.Missing(x) }"], "my.Missing (opset 1): node 'call/inner'"),
        ([', opset_import: ["": 5] | F (x) => (y) { y = Neg(x) }'], "uses opset 5"),
    ],
)
def test_refusals(functions, message):
    assert message in compile_error(parse("[call] y = my.F(x)", *functions))


def multiplying(levels, calls, last="y = Neg(x)"):
    """Each level of functions calls the next one so many times."""

    def function(level):
        body = " ".join(f"v{i + 1} = my.F{level + 1}(v{i})" for i in range(calls))
        return f"F{level} (v0) => (v{calls}) {{ {body} }}"

    return parse(
        "y = my.F0(x)", *map(function, range(levels)), f"F{levels} (x) => (y) {{ {last} }}"
    )


def doubling_graphs(levels):
    """Each call gets the graph that holds the next one, and copies it."""
    body = "y0 = Neg(x)"
    for level in range(levels):
        body = f"y{level + 1} = my.Twice<g = b () => (y{level}) {{ {body} }}>(c)"
    twice = "Twice <g> (c) => (y) { y = If<then_branch: graph = @g, else_branch: graph = @g>(c) }"
    return parse(f"{body}  y = Neg(y{levels})", twice, inputs="float[2,3] x, bool c")


def test_nesting_is_bounded():
    assert "more than 64 functions" in compile_error(multiplying(100, 1))


@pytest.mark.parametrize(
    "model",
    [
        multiplying(6, 10),
        multiplying(60, 10),
        multiplying(5, 10, f"y = Constant<value_floats = {[0.5] * 5000}>()"),
        doubling_graphs(22),
    ],
    ids=["nodes", "overflow", "bytes", "graphs"],
)
def test_too_large_an_expansion_is_refused_before_it_is_made(model):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (200 << 20, 200 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (1, 1))

    done = rabbet("compile", save(model), status=1, preexec_fn=limit)
    assert "expand to more than 1000000 nodes or 1024 MiB" in done.stderr
