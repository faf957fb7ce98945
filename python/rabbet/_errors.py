"""Exceptions. Their messages are those of the command line."""

from typing import NoReturn


class Error(Exception):
    """The base of Rabbet's exceptions, and what running out of memory raises."""


class CompileError(Error):
    """A model, an option or a pass cannot be compiled or run."""


class ArtifactError(Error):
    """A compiled model cannot be read or written, or cannot run on this machine."""


class InputError(Error, ValueError):
    """A run was given wrong names, types, shapes or values."""


class CompileWarning(UserWarning):
    """What `rabbet compile` prints as a warning."""


class ConversionWarning(UserWarning):
    """An input had another type than the model's, and was converted."""


def raise_failure(messages: list[str], raised: list[BaseException]) -> NoReturn:
    """Raises the first exception of an instrument, with all else that went wrong as notes."""
    if not raised:
        raise CompileError("\n".join(messages))
    first, *others = raised
    for message in messages:
        first.add_note(f"The compile also failed: {message}")
    for other in others:
        first.add_note(f"An instrument also raised {other!r}")
    raise first
