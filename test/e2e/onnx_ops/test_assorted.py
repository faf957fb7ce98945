"""The smaller families of ops, on awkward and symbolic sizes."""

import numpy as np
import pytest
from cases import Cases, Symbolic, Weight, booleans, integers, onnx_reference

from support import compile_model, f32, i64, make_model, rand, rng

shapes = pytest.mark.parametrize("wrap", [np.asarray, Symbolic], ids=["static", "symbolic"])


@shapes
def test_indices_of_maxima(wrap):
    cases = Cases()
    for attributes, shape in [
        ("kernel_shape=[3], strides=[2], pads=[1,2], ceil_mode=1", (2, 3, 10)),
        ("kernel_shape=[2,3], dilations=[2,1], pads=[1,0,1,2]", (2, 3, 7, 9)),
        ("kernel_shape=[2,2], strides=[2,2], storage_order=1", (2, 2, 5, 9)),
        ("kernel_shape=[2,1,2], storage_order=1", (1, 2, 3, 4, 5)),
    ]:
        # Few values, so that there are ties.
        cases.add(f"MaxPool<{attributes}>", wrap(f32(integers(*shape, low=-3, high=-1))), outputs=2)
    cases.check()


@shapes
def test_norms_over_windows_and_axes(wrap):
    cases = Cases()
    for p in (1, 2, 3):
        op = f"LpPool<p={p}, kernel_shape=[3,2], strides=[2,3], pads=[1,0,2,1], ceil_mode={p % 2}>"
        cases.add(op, wrap(rand(2, 3, 8, 9)))
        cases.add(f"GlobalLpPool<p={p}>", wrap(rand(2, 3, 5, 7)))
    cases.add("MeanVarianceNormalization", wrap(rand(2, 3, 5, 7)))
    parameters = [rand(3, low=0.1) for _ in range(4)]
    training = "BatchNormalization<training_mode=1, momentum=0.7>"
    cases.add(training, wrap(rand(2, 3, 17)), *parameters, outputs=3)
    cases.check()


@shapes
def test_losses(wrap):
    cases = Cases()
    for reduction in ("none", "sum", "mean"):
        labels = integers(3, 7, low=-1, high=4)
        ignoring = f'<reduction="{reduction}", ignore_index=-1>'
        operands = wrap(rand(3, 5, 7)), wrap(labels)
        cases.add(f"NegativeLogLikelihoodLoss{ignoring}", *operands, rand(5, low=0))
        cases.add(f"SoftmaxCrossEntropyLoss{ignoring}", *operands, outputs=2)
    cases.add("SoftmaxCrossEntropyLoss", wrap(rand(9, 33)), integers(9, low=0, dtype=np.int32))
    cases.check(oracle=onnx_reference)


@shapes
def test_positions(wrap):
    cases = Cases()
    cases.add("CenterCropPad", wrap(rand(7, 4, 5)), [4, 7, 5])
    cases.add("CenterCropPad<axes=[-1,0]>", wrap(integers(3, 2, 9)), i64([6, 8]))
    cases.add("EyeLike<k=-2, dtype=7>", wrap(rand(5, 9)))
    cases.add("OneHot<axis=1>", wrap(integers(3, 7)), 5, f32([-1, 2]))
    cases.add("OneHot", wrap(integers(9)), i64([7]), [3, 4])
    cases.add("ReverseSequence", wrap(rand(5, 3, 9)), wrap(i64([5, 1, 3])))
    cases.add("ReverseSequence<batch_axis=0, time_axis=1>", wrap(booleans(2, 7)), i64([4, 7]))
    for axis in (0, -1):
        cases.add(f"Hardmax<axis={axis}>", wrap(f32(integers(5, 17, low=0, high=2))))
    cases.add("Shrink<lambd=2.5, bias=1.0>", wrap(integers(17, dtype=np.int32)))
    cases.check()


def test_hardmax_before_opset_13_flattens():
    cases = Cases(opset=11)
    cases.add("Hardmax", rand(2, 3, 5))
    cases.check()


@shapes
def test_ngrams(wrap):
    pool = "ngram_counts=[0,2,6], pool_int64s=[0,2, 0,1,2,2, 1,0,1], ngram_indexes=[5,0,3,1,2]"
    cases = Cases()
    for mode, lengths, skips, shape in [
        ("TF", (1, 3), 2, (3, 17)),
        ("IDF", (2, 2), 0, (9,)),
        ("TF", (2, 3), 99, (2, 2)),
    ]:
        op = f"""TfIdfVectorizer<mode="{mode}", min_gram_length={lengths[0]}, {pool},
                 max_gram_length={lengths[1]}, max_skip_count={skips}>"""
        cases.add(op, wrap(integers(*shape, low=0, high=2)))
    op = """TfIdfVectorizer<mode="TFIDF", min_gram_length=1, max_gram_length=1, max_skip_count=0,
            ngram_counts=[0], pool_int64s=[2,1], ngram_indexes=[0,1], weights=[0.5,3.0]>"""
    cases.add(op, wrap(integers(2, 9, low=0, high=2)))
    cases.check()


def test_shifts_by_any_count():
    cases = Cases(opset=28)
    for dtype in (np.int8, np.uint16, np.int32, np.uint64):
        info = np.iinfo(dtype)
        x = rng.integers(info.min, info.max, (9, 1), dtype)
        counts = np.arange(-2, info.bits + 3).astype(dtype)
        cases.add('BitShift<direction="LEFT">', x, counts, expected=x << counts)
        cases.add('BitShift<direction="RIGHT">', x, counts, expected=x >> counts)
    cases.check()


def test_bit_casts_keep_every_number():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves = halves[~np.isnan(halves)]
    doubles = rand(19, dtype=np.float64)
    cases = Cases(opset=26)
    cases.add("BitCast<to=5>", halves, expected=halves.view(np.int16))
    cases.add("BitCast<to=10>", halves.view(np.uint16), expected=halves)
    cases.add("BitCast<to=13>", Weight(doubles), expected=doubles.view(np.uint64))
    cases.add("BitCast<to=6>", 1.0, expected=f32(1).view(np.int32))
    cases.add("BitCast<to=1>", Weight(np.array(3, np.int32)), expected=np.int32(3).view(np.float32))
    cases.check(0)


@shapes
def test_packing(wrap):
    cases = Cases(opset=29)
    for how, radix in [
        ("bits=3", 8),
        ("radix=3, group_size=5", 3),
        ("radix=255, group_size=7", 255),
    ]:
        codes = integers(37, 3, low=0, high=radix - 1, dtype=np.uint8)
        cases.add(f"Pack<{how}, axis=0, output_type=12>", wrap(codes))
        packer = Cases(opset=29)
        packer.add(f"Pack<{how}, axis=0>", codes)
        [words] = onnx_reference(packer._model(packer.nodes)[0], packer.inputs)
        cases.add(f"Unpack<{how}, axis=0>", wrap(words), i64(37), expected=codes)
    cases.check(oracle=onnx_reference)


def test_log_softmax_keeps_the_digits_of_a_sure_choice():
    x = f32([[0, -20, -25], [3, -12, -np.inf], [1, 1, -30]]).astype(np.float64)
    shifted = x - x.max(1, keepdims=True)
    expected = -np.log1p(np.sort(np.exp(shifted))[:, :-1].sum(1))
    inputs = {"x": f32(x)}
    [got] = compile_model(make_model("y = LogSoftmax(x)", inputs)).run(inputs)
    np.testing.assert_allclose(got.max(1), expected, rtol=1e-6)
