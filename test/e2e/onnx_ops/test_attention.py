"""ONNX's attention ops. Its node suite has their attributes one by one, on constant sizes."""

import numpy as np
import pytest
from cases import Cases, Symbolic, booleans, integers, onnx_reference

from support import (
    assert_close,
    check_model,
    compile_model,
    count_ops,
    i64,
    make_model,
    rand,
    reference,
)


def decoder_inputs(batch, length, cached):
    return {
        "q": rand(batch, length, 6 * 8),
        "k": rand(batch, length, 2 * 8),
        "v": rand(batch, length, 2 * 5),
        "mask": booleans(batch, 1, length, cached + length),
        "past_k": rand(batch, 2, cached, 8),
        "past_v": rand(batch, 2, cached, 5),
        "positions": integers(batch, length, low=0, high=99),
    }


def test_a_decoder_layer_is_one_attention_at_every_size():
    body = """
        rq = RotaryEmbedding<num_heads=6>(q, cos, sin, positions)
        rk = RotaryEmbedding<num_heads=2, interleaved=1>(k, cos, sin, positions)
        y, keys, values = Attention<q_num_heads=6, kv_num_heads=2, is_causal=1>(
            rq, rk, v, mask, past_k, past_v)"""
    shapes = {
        "q": ["batch", "length", 48],
        "k": ["batch", "length", 16],
        "v": ["batch", "length", 10],
        "mask": ["batch", 1, "length", "total"],
        "past_k": ["batch", 2, "cached", 8],
        "past_v": ["batch", 2, "cached", 5],
        "positions": ["batch", "length"],
    }
    tables = {"cos": rand(100, 4), "sin": rand(100, 4)}
    options = {"outputs": ["y", "keys", "values"], "opset": 23, "shapes": shapes}
    model = make_model(body, decoder_inputs(1, 1, 1), tables, **options)
    ops = count_ops(model)
    assert (ops["attention"], ops["softmax"]) == (1, 0)
    artifact = compile_model(model)
    for sizes in [(1, 1, 0), (2, 37, 0), (3, 1, 50), (2, 19, 7)]:
        inputs = decoder_inputs(*sizes)
        assert_close(artifact.run(inputs), reference(model, inputs))


def test_windows_lengths_and_scores_on_symbolic_sizes():
    cases = Cases(opset=25)
    shapes = (2, 4, 19, 6), (2, 2, 23, 6), (2, 2, 23, 3)
    heads = [Symbolic(rand(*shape), fixed=[1, 3]) for shape in shapes]
    cases.add("Attention<left_window_size=3, right_window_size=1>", *heads, Symbolic(rand(19, 20)))
    cases.add("Attention<is_causal=1>", *heads, None, None, None, Symbolic(i64([5, 23])))
    op = "Attention<softcap=0.5, qk_matmul_output_mode=3>"
    cases.add(op, *heads, booleans(4, 19, 23) & booleans(19, 1), outputs=4)
    cases.add("Attention", *(Symbolic(rand(*shape, dtype=np.float64)) for shape in shapes))
    cases.check(oracle=onnx_reference)


def test_only_the_mask_gives_rows_of_zeros():
    inputs = {name: rand(1, 1, 3, 4) for name in "qkv"}
    inputs["q"][0, 0, :2] = np.nan
    inputs["mask"] = np.array([[False] * 3, [True] * 3, [True, False, True]])
    model = make_model("y = Attention(q, k, v, mask)", inputs, opset=24)
    expected = onnx_reference(model, inputs)
    assert not expected[0][0, 0, 0].any() and np.isnan(expected[0][0, 0, 1]).all()
    check_model(model, inputs, expected=expected)


def test_rotation():
    cases = Cases(opset=23)
    x, positions = Symbolic(rand(2, 3, 5, 10), fixed=[3]), Symbolic(integers(2, 5, low=0))
    for interleaved in (0, 1):
        op = f"RotaryEmbedding<interleaved={interleaved}, rotary_embedding_dim=6>"
        cases.add(op, x, rand(2, 5, 3), rand(2, 5, 3))
        op = f"com.microsoft.RotaryEmbedding<interleaved={interleaved}>"
        cases.add(op, x, positions, rand(10, 5), rand(10, 5))
        cases.add(op, rand(2, 5, 30), i64([4]), rand(10, 5), rand(10, 5))
    op = "com.microsoft.RotaryEmbedding<num_heads=3, rotary_embedding_dim=4>"
    cases.add(op, rand(2, 5, 30), positions, rand(10, 2), rand(10, 2))
    cases.check()


def test_cache_updates():
    cases = Cases(opset=24)
    cache, update = Symbolic(rand(3, 2, 7, 5)), Symbolic(rand(3, 2, 3, 5))
    cases.add("TensorScatter", cache, update)
    cases.add("TensorScatter", cache, update, i64([0, 4, 2]))
    cases.add('TensorScatter<mode="circular">', cache, update, i64([6, 15, 2]))
    cases.add("TensorScatter<axis=1>", integers(2, 6), Symbolic(integers(2, 0)), i64([1, 6]))
    cases.check(oracle=onnx_reference)


@pytest.mark.parametrize("start", [-1, 5])
def test_an_update_outside_the_cache_is_an_error(start):
    inputs = {"cache": rand(1, 7, 2), "update": rand(1, 3, 2), "start": i64([start])}
    model = make_model("y = TensorScatter(cache, update, start)", inputs, opset=24)
    message = compile_model(model).run_error(inputs)
    assert "TensorScatter_y" in message and "out of range" in message


@pytest.mark.parametrize("length", [0, 1, 9])
def test_layers_with_a_state(length):
    def tokens(width):
        return Symbolic(rand(2, length, width) / 2, fixed=[2])

    cases = Cases(opset=29)
    op = "LinearAttention<q_num_heads=4, kv_num_heads=2>"
    operands = tokens(12), tokens(6), tokens(10), rand(2, 2, 3, 5), tokens(6), tokens(2)
    cases.add(op, *operands, outputs=3)
    op = 'LinearAttention<q_num_heads=2, kv_num_heads=2, v_num_heads=4, update_rule="delta">'
    cases.add(op, tokens(6), tokens(6), tokens(20), None, None, tokens(1), outputs=2)
    x = Symbolic(rand(2, 5, length))
    op = 'CausalConvWithState<dilation=2, activation="silu">'
    cases.add(op, x, rand(5, 1, 3), rand(5), rand(2, 5, 4), outputs=2)
    cases.add("CausalConvWithState", x, rand(5, 1, 4), outputs=2)
    cases.check(oracle=onnx_reference)
