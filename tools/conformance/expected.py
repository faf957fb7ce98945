"""Holds outcomes against the list of expected failures."""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from conformance.run import Outcome, Status

LIST = Path(__file__).with_name("failures.toml")


@dataclass(frozen=True)
class Failure:
    """Either a refusal with `message` in its error, or a result that is off by `within` at most."""

    reason: str
    cases: list[str]
    """Patterns for their names."""
    message: str | None = None
    within: float | None = None

    def covers(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.cases)

    def explains(self, name: str, outcome: Outcome) -> bool:
        if not self.covers(name):
            return False
        if self.within is not None:
            return outcome.status is Status.WRONG and outcome.difference <= self.within
        return outcome.status is Status.REFUSED and str(self.message) in outcome.message


def load_failures() -> list[Failure]:
    return [Failure(**entry) for entry in tomllib.loads(LIST.read_text())["failure"]]


def find_surprises(outcomes: Mapping[str, Outcome], failures: list[Failure]) -> Iterator[str]:
    for name, outcome in sorted(outcomes.items()):
        if outcome.passed:
            if any(failure.covers(name) for failure in failures):
                yield f"{name}: passed, but {LIST.name} lists it"
        elif not any(failure.explains(name, outcome) for failure in failures):
            yield f"{name}: {outcome.status.value}: {' '.join(outcome.message.split())[:400]}"


def find_unused(outcomes: Mapping[str, Outcome], failures: list[Failure]) -> Iterator[str]:
    for failure in failures:
        for pattern in failure.cases:
            if not any(fnmatchcase(name, pattern) for name in outcomes):
                yield f"{pattern}: is in {LIST.name}, but matches no case"
