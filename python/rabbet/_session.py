"""Runs a compiled model."""

import operator
from collections.abc import Mapping, Sequence

import numpy as np

from rabbet import _runtime
from rabbet._arrays import Array, Input, as_input, dense, dtype_named
from rabbet._errors import InputError


class Session:
    """A sequence of runs with a random stream of its own, from `Model.session`."""

    def __init__(
        self,
        artifact: _runtime.Artifact,
        input_types: Mapping[str, str],
        outputs: Sequence[tuple[str, str]],
        *,
        threads: int,
        device: str | None,
        seed: int | None,
    ) -> None:
        if seed is not None:
            seed = operator.index(seed)
            if not 0 <= seed < 2**64:
                raise ValueError(f"seed takes a whole number from 0 to 2**64 - 1, not {seed}")
        self._artifact = artifact
        self._threads = threads
        self._device = device
        self._random = _runtime.RandomStream(seed)
        self._input_types = input_types
        self._output_types = [dtype for _, dtype in outputs]
        self._output_indices = {name: index for index, (name, _) in enumerate(outputs)}
        # One for each run that has ever been under way at once. `pop` and `append` are atomic.
        self._idle_runners: list[_runtime.Session] = []
        if device is not None:
            self._idle_runners.append(self._start_runner())

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Input]
    ) -> list[Array]:
        """As `Model.run`."""
        indices = self._find_outputs(output_names)
        if not isinstance(input_feed, Mapping):
            given = type(input_feed).__name__
            raise TypeError(f"the inputs must be a dictionary from names to arrays, not {given}")
        inputs = [self._prepare(name, value) for name, value in input_feed.items()]

        try:
            runner = self._idle_runners.pop()
        except IndexError:
            runner = self._start_runner()
        try:
            runner.run(inputs)
            arrays: dict[int, Array] = {}
            for index in dict.fromkeys(indices):
                shape, memory = runner.take_output(index)
                arrays[index] = np.ndarray(shape, dtype_named(self._output_types[index]), memory)
        finally:
            self._idle_runners.append(runner)
        return [arrays[index] for index in indices]

    def _start_runner(self) -> _runtime.Session:
        runner = _runtime.Session(self._artifact, self._threads, self._device or "", self._random)
        runner.start_devices()
        return runner

    def _find_outputs(self, names: Sequence[str] | None) -> Sequence[int]:
        if isinstance(names, str | Mapping):
            raise TypeError("run takes a list of output names, or None, and then the inputs")
        if not names:
            return range(len(self._output_types))
        for name in names:
            if name not in self._output_indices:
                known = ", ".join(map(repr, self._output_indices)) or "none"
                raise InputError(f"the model has no output '{name}'; it gives {known}")
        return [self._output_indices[name] for name in names]

    def _prepare(self, name: str, value: Input) -> tuple[str, str, Array]:
        if name not in self._input_types:
            # The runtime refuses it, and knows what else the name may be.
            return str(name), "uint8", np.empty(0, np.uint8)
        dtype = self._input_types[name]
        return name, dtype, dense(as_input(name, value, dtype_named(dtype)))
