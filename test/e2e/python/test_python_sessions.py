"""Each session has a random stream of its own."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rabbet
import support

MODEL = support.make_model(
    "free = RandomUniform<shape=[4]>()  fixed = RandomUniform<shape=[4], seed=7.0>()",
    {},
    outputs=["free", "fixed"],
)


@pytest.fixture(scope="module")
def artifact():
    return support.compile_model(MODEL)


@pytest.fixture
def model(artifact):
    return rabbet.load(artifact.path)


def sequence(runner, output, runs=3):
    return [runner.run([output], {})[0].tobytes() for _ in range(runs)]


@pytest.mark.parametrize("output", ["free", "fixed"])
def test_a_seed_repeats_the_sequence_of_runs(model, output):
    first, second = model.session(seed=1), model.session(seed=np.int64(1))
    assert isinstance(first, rabbet.Session)
    expected = sequence(first, output)
    model.run(None, {})
    assert sequence(second, output) == expected
    assert len({*expected, *sequence(first, output), *sequence(model.session(seed=2), output)}) == 9


def test_a_seed_means_what_it_does_on_the_command_line(artifact, model):
    np.testing.assert_array_equal(
        model.session(seed=5).run(None, {}), artifact.run({}, "--seed", 5)
    )


def test_without_a_seed_only_a_seeded_node_repeats(model):
    fixed = sequence(model, "fixed")
    assert len(set(fixed)) == 3
    assert sequence(model.session(), "fixed") == fixed
    assert len({*sequence(model.session(), "free"), *sequence(model.session(), "free")}) == 6


def test_threads_that_share_a_session_share_its_sequence(model):
    session = model.session(seed=1)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda _: sequence(session, "free", 500), range(4)))
    drawn = sorted(each for part in parts for each in part)
    assert drawn == sorted(sequence(model.session(seed=1), "free", 2000))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_draws_other_numbers(model):
    model.run(None, {})
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writer, sequence(model, "free")[0])
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        theirs = pipe.read()
    os.waitpid(child, 0)
    assert len(theirs) == 16
    assert theirs != sequence(model, "free")[0]


def test_a_bad_seed_is_refused(model):
    for seed in (-1, 2**64):
        with pytest.raises(ValueError, match="seed takes a whole number"):
            model.session(seed=seed)
    with pytest.raises(TypeError):
        model.session(seed=1.5)
