"""Einstein sums, determinants and grouped products, against NumPy."""

import numpy as np
import onnx
import pytest
from cases import Cases, Symbolic, Weight, integers

from support import compile_error, count_ops, f32, make_model, rand

EQUATIONS = {
    "bhqd,bhkd->bhqk": [(2, 3, 5, 7), (2, 3, 9, 7)],
    "bchw,bkc->bkhw": [(2, 5, 3, 7), (2, 9, 5)],
    "ij,jk,kl": [(2, 3), (3, 17), (17, 5)],
    "i,j": [(3,), (5,)],
    "aB, cB -> ca": [(3, 4), (5, 4)],
    "bA": [(2, 3)],
    "iji->j": [(3, 2, 3)],
    "iii,i": [(3, 3, 3), (3,)],
    "...ij,...jk": [(2, 1, 3, 4), (5, 4, 2)],
    "i...,i...->...": [(3, 2), (3, 2)],
    "ij,ij->i": [(3, 1), (3, 5)],
    "ab,cd->": [(2, 3), (4, 5)],
    ",i->i": [(), (4,)],
    "ij,jk->ik": [(2, 0), (0, 3)],
}


@pytest.mark.parametrize("wrap", [np.asarray, Symbolic], ids=["static", "symbolic"])
def test_einsum(wrap):
    cases = Cases()
    for equation, shapes in EQUATIONS.items():
        operands = [rand(*shape) for shape in shapes]
        # Sizes that are not known to be equal may broadcast, which an empty axis rules out.
        given = map(wrap if all(map(all, shapes)) else np.asarray, operands)
        cases.add(f'Einsum<equation="{equation}">', *given, expected=np.einsum(equation, *operands))
    a, b = integers(3, 4), integers(4)
    cases.add('Einsum<equation="ij,j">', wrap(a), b, expected=a @ b)
    cases.check()


def test_einsum_sums_with_matrix_products():
    inputs = {"q": rand(2, 3, 5, 7), "k": rand(2, 3, 9, 7)}
    ops = count_ops(make_model('y = Einsum<equation="bhqd,bhkd->bhqk">(q, k)', inputs))
    assert (ops["matmul"], ops["reduce"]) == (1, 0)


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ij", "1 terms for 2 inputs"),
        ("ijk,j", "the term 'ijk' does not fit 'a'"),
        ("i.j,j", "does not fit"),
        ("ij,j->ii", "distinct letters"),
        ("ij,j->k", "distinct letters"),
        ("ij,i", "do not broadcast"),
    ],
)
def test_bad_equations(equation, message):
    model = make_model("y = Sum(a, b)", {"a": rand(2, 3), "b": rand(3)})
    model.graph.node[0].CopyFrom(onnx.parser.parse_node(f'y = Einsum<equation="{equation}">(a, b)'))
    assert message in compile_error(model)


def test_determinants():
    cases = Cases()
    for x in [
        rand(1, 1),
        rand(2, 3, 7, 7),
        f32([[[0, 1], [1, 0]], [[1e-20, 1], [1, 1]]]),
        f32([[[0, 1, 2], [0, 3, 4], [0, 5, 7]], [[1, 2, 3], [2, 4, 6], [1, 0, 1]]]),
    ]:
        expected = np.linalg.det(x.astype(np.float64)).astype(np.float32)
        cases.add("Det", Symbolic(x, fixed=[x.ndim - 2, x.ndim - 1]), expected=expected)
    cases.check()


def test_grouped_products():
    x, weights, bias = rand(5, 19), rand(3, 19, 33), rand(3, 33)
    chosen = integers(5, 2, low=0, high=2)
    expected = np.einsum("mk,mskn->msn", x, weights[chosen]) + bias[chosen]
    cases = Cases(opset=29)
    for flag, stack in enumerate([weights, weights.transpose(0, 2, 1)]):
        operands = Symbolic(x), Weight(stack), Symbolic(chosen), bias
        cases.add(f"GroupedMatMul<transB={flag}>", *operands, expected=expected)
    cases.check()
