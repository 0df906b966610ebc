"""Telling callers what is wrong with their input."""

from typing import get_args


class InputError(ValueError):
    """Something that the caller can put right. The message is one line that names the cause."""


def reason_for(error: Exception) -> str:
    """The cause alone. The system's own messages also repeat the path and an error number."""
    return getattr(error, "strerror", None) or str(error)


def check_choice(name: str, value: object, choices: object) -> None:
    """Raise unless `value` is one of the Literal type `choices`."""
    if not isinstance(value, str) or value not in get_args(choices):
        raise InputError(f"{name} must be {' or '.join(get_args(choices))}, not {value!r}")
