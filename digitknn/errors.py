"""The one exception that digitknn raises on purpose."""


class InputError(ValueError):
    """Something that the caller can put right. The message is one line that names the cause."""
