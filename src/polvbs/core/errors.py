"""The one exception that stands for a mistake in what the user gave."""


class InputError(Exception):
    """A file, setting or argument cannot be used. The message says where, why and what to do."""
