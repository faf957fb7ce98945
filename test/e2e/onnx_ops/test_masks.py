"""What a masked key or an unused slot of a cache holds must not reach the result."""

import numpy as np
import pytest
from cases import Cases, Symbolic, booleans, onnx_reference

from support import i64, make_model, rand, reference

MS = "com.microsoft"
JUNK = np.float32([3e38, np.nan, -3e38, np.inf, 1e6])
KEYS = 23


def spoil(array, is_used):
    """Fills the slots that are not used with junk, where `is_used` broadcasts to `array`."""
    return np.where(is_used, array, np.resize(JUNK, array.shape[:-1])[..., None])


def expect(op, operands, oracle, opset, outputs="y"):
    """The result for the same operands without junk."""
    inputs = {f"x{i}": x for i, x in enumerate(operands) if x is not None}
    names = ['""' if x is None else f"x{i}" for i, x in enumerate(operands)]
    model = make_model(f"{outputs} = {op}({', '.join(names)})", inputs, opset=opset)
    return oracle(model, inputs)[0]


def first_keys(counts):
    return np.arange(KEYS) < np.array(counts)[:, None]


@pytest.mark.parametrize("queries", [2, 70])
def test_onnx_attention(target_flags, queries):
    cases = Cases(opset=25)
    q, k, v = rand(2, 4, queries, 6) + 2, rand(2, 2, KEYS, 6), rand(2, 2, KEYS, 3)

    def add(op, is_used, *rest, q=q, in_values=True):
        is_used = is_used[:, None, :, None]
        junk = spoil(k, is_used), spoil(v, is_used) if in_values else v
        expected = expect(op, (q, k, v, *rest), onnx_reference, cases.opset)
        cases.add(op, *(Symbolic(x, fixed=[1, 3]) for x in (q, *junk)), *rest, expected=expected)

    used, lengths = first_keys([5, 22]), (None, None, None, i64([5, 22]))
    add("Attention", used, *lengths)
    add("Attention<is_causal=1, softcap=2.0>", used, *lengths)
    add("Attention", used, used[:, None, None] & booleans(2, 1, queries, KEYS))
    add("Attention", first_keys([9, 9]), rand(queries, 9))
    add("Attention<is_causal=1>", first_keys([2, 2]), q=q[:, :, :2])
    window = ~first_keys([0, 17]) & used
    add("Attention<left_window_size=3>", window, *lengths, q=q[:, :, :2])
    cases.check(flags=target_flags)


def test_a_key_reaches_only_the_queries_that_see_it(target_flags):
    cases = Cases(opset=24)
    q, k, v = (rand(1, 1, KEYS, 4) for _ in "qkv")
    expected = expect("Attention<is_causal=1>", (q, k, v), onnx_reference, cases.opset)
    k[:, :, 20] = expected[:, :, 20:] = np.nan
    cases.add("Attention<is_causal=1>", q, k, v, expected=expected)
    cases.check(flags=target_flags)


def test_microsoft_attention(target_flags):
    cases = Cases()
    op, used = f"{MS}.MultiHeadAttention<num_heads=2>", first_keys([5, 22])
    q, k, v = rand(2, 3, 8) + 2, rand(2, KEYS, 8), rand(2, KEYS, 8)
    junk = [spoil(x, used[..., None]) for x in (k, v)]
    each_query = np.repeat(used[:, None], 3, axis=1)
    for mask in (np.int32([5, 22]), np.int32(used), np.int32(each_query)):
        rest = None, mask, rand(2, 1, 3, KEYS)
        cases.add(op, q, *junk, *rest, expected=expect(op, (q, k, v, *rest), reference, 21))

    op = f"{MS}.Attention<num_heads=2, unidirectional=1>"
    is_cached = ~first_keys([4, 0])
    mask = np.int32(np.concatenate([is_cached, np.ones((2, 3), bool)], axis=1))
    operands, past = (q, rand(8, 24), rand(24), mask), rand(2, 2, 2, KEYS, 4)
    expected = expect(op, (*operands, past), reference, 21, "y, present")
    cases.add(op, *operands, spoil(past, is_cached[:, None, :, None]), expected=expected)

    op = f"{MS}.GroupQueryAttention<num_heads=4, kv_num_heads=2, local_window_size=6>"
    fresh, past = [rand(2, 1, width) for width in (32, 16, 16)], rand(2, 2, 2, KEYS, 8)
    lengths = np.int32([4, 20]), np.array(21, np.int32)
    is_cached = (first_keys([4, 20]) & ~first_keys([0, 14]))[:, None, :, None]
    expected = expect(op, (*fresh, *past, *lengths), reference, 21, "y, k, v")
    cases.add(op, *fresh, *spoil(past, is_cached), *lengths, expected=expected)
    cases.check(flags=target_flags)


def test_a_query_with_no_valid_key_attends_to_the_masked_ones():
    cases = Cases()
    heads = [rand(2, 5, 8) for _ in "qkv"]
    padded = np.int32([[0, 0, 1, 1, 1], [0, 0, 0, 0, 0]])
    causal = np.triu(np.full((1, 1, 5, 5), -np.inf, np.float32), 1)
    op = f"{MS}.MultiHeadAttention<num_heads=2"
    cases.add(f"{op}, unidirectional=1>", *heads, None, padded)
    cases.add(f"{op}>", *heads, None, padded, causal)
    # Beside a penalty of 10,000, a score keeps three digits after the point.
    cases.check(1e-3)
