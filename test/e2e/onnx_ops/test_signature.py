"""What a model declares of its inputs and outputs, and what `--input-shapes` makes of that."""

import numpy as np
import pytest

from support import (
    assert_close,
    check,
    compile_error,
    compile_model,
    make_model,
    rabbet,
    rand,
    reference,
    save,
    save_arrays,
    scratch,
)


def joined(**shapes):
    """A model that joins inputs of the given shapes."""
    inputs = dict.fromkeys(shapes, rand())
    return make_model(f"y = Concat<axis=0>({', '.join(shapes)})", inputs, shapes=shapes)


def input_shapes(model, *flags):
    return [tensor["shape"] for tensor in compile_model(model, *flags).inspect()["inputs"]]


def test_placeholder_names_are_not_shared():
    names = ["None", "-1", "unk", "?", "", "*", "UNKNOWN", " ", "<dynamic>"]
    inputs = {f"x{index}": rand(2, index) for index in range(len(names))}
    shapes = {input: [name, name] for input, name in zip(inputs, names, strict=True)}
    check(f"y = Concat<axis=1>({', '.join(inputs)})", inputs, shapes=shapes)


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("x:[1,3] z:[5,3] v:[2,3]", [[1, 3], [5, 3], [2, 3]]),
        ("x:[target,3] z:[source,3]", [["target", 3], ["source", 3], ["n", 3]]),
        ("x:[4,3]", [[4, 3], [4, 3], [4, 3]]),
        ("x:[4,-1] z:[n,3] v:[-1,3]", [[4, 3], ["n", 3], [4, 3]]),
        ("x:[?,m] z:[None,3] v:[x_dim0,3]", [["x_dim0_", "m"], ["z_dim0", 3], ["x_dim0", 3]]),
    ],
)
def test_input_shapes_override_the_model(flag, expected):
    model = joined(x=["n", 3], z=["n", 3], v=["n", 3])
    assert input_shapes(model, "--input-shapes", flag) == expected


def test_a_symbol_with_two_pins_cannot_pin_a_third_input():
    message = compile_error(joined(x=["n"], z=["n"], v=["n"]), "--input-shapes", "x:[2] z:[4]")
    assert "input 'v': its size 'n' is pinned to 2 for input 'x', but to 4 for input 'z'" in message


@pytest.mark.parametrize("flag", ["x:[4,3]", "x:[batch,3]"])
def test_a_fixed_size_is_overridden(flag):
    x = rand(4, 3)
    model = make_model("y = Relu(x)", {"x": rand(1, 3)})
    assert_close(compile_model(model, "--input-shapes", flag).run({"x": x}), [np.maximum(x, 0)])


def test_a_rank_is_overridden():
    assert input_shapes(joined(x=[]), "--input-shapes", "x:[n,-1]") == [["n", "x_dim1"]]


def test_a_constant_pins_the_name_that_it_is_given():
    flags = ["--input-shapes", "x:[n] z:[n]", "--constant-inputs", save_arrays({"z": rand(5)})]
    assert input_shapes(joined(x=[1], z=[1]), *flags) == [[5]]


@pytest.mark.parametrize("declared", [[2, 9], [6], [2, 3, 1]])
def test_a_wrong_output_shape_is_only_warned_of(declared):
    inputs = {"x": rand(2, 3)}
    model = make_model("y = Relu(x)", inputs)
    expected = reference(model, inputs)
    shape = model.graph.output[0].type.tensor_type.shape
    del shape.dim[:]
    for size in declared:
        shape.dim.add().dim_value = size
    warning = rabbet("compile", save(model), "-o", scratch("model.rbt")).stderr
    assert f"warning: output 'y' is declared with the shape {declared}" in warning
    assert_close(compile_model(model).run(inputs), expected)
