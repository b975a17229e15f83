"""How long-running functions say where they are. The command line draws it; Python is silent."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with the name of a stage and the share of it that is done, from 0 to 1."""


def silent(stage: str, done: float) -> None:
    """The `Progress` that shows nothing."""
