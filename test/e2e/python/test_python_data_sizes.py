"""Outputs and working memory whose sizes follow from the data."""

import resource
from pathlib import Path

import numpy as np

import rabbet
from support import i64, make_model, rand


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def test_memory_stays_flat_and_outputs_stay_valid():
    body = """up = Greater(x, nought)  kept = Compress(x, up)
        y, sums = Loop<body = b (int64 i, bool go, float[?] v) => (more, next, sum) {
            next = Concat<axis=0>(v, kept)  sum = ReduceSum(next)  more = Identity(go) }>(
            trips, "", kept)"""
    inputs = {"x": np.ones(2000, np.float32), "trips": i64(7)}
    options = {"outputs": ("y", "sums"), "shapes": {"x": ["n"]}}
    model = rabbet.compile(make_model(body, inputs, {"nought": np.float32(0)}, **options))
    first, _ = model.run(None, inputs)
    before = resident_bytes()
    for run in range(3000):
        x, trips = rand(run * 7 % 2000), run % 8
        y, sums = model.run(None, {"x": x, "trips": i64(trips)})
        assert np.array_equal(y, np.tile(x[x > 0], trips + 1))
        assert sums.shape == (trips, 1)
    # A leak of the carried tensors alone would come to 100 MB.
    assert resident_bytes() - before < 8 << 20
    assert np.array_equal(first, np.ones(16000))
