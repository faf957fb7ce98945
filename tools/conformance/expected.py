"""Holds outcomes against the list of expected refusals."""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from conformance.run import Outcome, Status

LIST = Path(__file__).with_name("refusals.toml")


@dataclass(frozen=True)
class Refusal:
    reason: str
    message: str
    """Part of the error."""
    cases: list[str]
    """Patterns for their names."""

    def covers(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.cases)


def load_refusals() -> list[Refusal]:
    return [Refusal(**entry) for entry in tomllib.loads(LIST.read_text()).get("refusal", [])]


def find_surprises(outcomes: Mapping[str, Outcome], refusals: list[Refusal]) -> Iterator[str]:
    for name, outcome in sorted(outcomes.items()):
        listed = [refusal for refusal in refusals if refusal.covers(name)]
        if outcome.passed:
            if listed:
                yield f"{name}: passed, but {LIST.name} lists it"
        elif outcome.status is not Status.REFUSED or not any(
            refusal.message in outcome.message for refusal in listed
        ):
            yield f"{name}: {outcome.status.value}: {' '.join(outcome.message.split())[:400]}"


def find_unused(outcomes: Mapping[str, Outcome], refusals: list[Refusal]) -> Iterator[str]:
    for refusal in refusals:
        for pattern in refusal.cases:
            if not any(fnmatchcase(name, pattern) for name in outcomes):
                yield f"{pattern}: is in {LIST.name}, but matches no case"
