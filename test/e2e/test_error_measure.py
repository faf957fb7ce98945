"""Every other test trusts this measure."""

import math

import pytest

from support import f32, i64
from zoo.reference import error

NAN, INF = math.nan, math.inf


@pytest.mark.parametrize(
    ("got", "expected", "wanted"),
    [
        ([1, -3], [2, -4], 0.25),
        ([0.5, 0], [0, 0], 0.5),
        ([], [], 0),
        ([NAN, INF, 1], [NAN, INF, 2], 0.5),
        ([NAN], [1], INF),
        ([1], [NAN], INF),
        ([-INF], [INF], INF),
        ([[1]], [1], INF),
    ],
)
def test_one_output(got, expected, wanted):
    assert error([f32(got)], [f32(expected)]) == wanted


def test_worst_output_counts():
    assert error([f32(100), f32(1)], [f32(100), f32(2)]) == 0.5


def test_outputs_must_match_in_number_and_type():
    assert error([f32(1)], [f32(1), f32(1)]) == INF
    assert error([i64(1)], [f32(1)]) == INF
