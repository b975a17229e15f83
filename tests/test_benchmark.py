import inspect
import sys

import pytest
import run
import typer
from features import COMMANDS, FUNCTIONS, SAME_AS_COMMAND
from inputs import Inputs

import polvbs
from polvbs.cli import app


def test_the_benchmark_has_every_command_and_public_function():
    def names(group):
        for name, command in group.commands.items():
            inner = names(command) if hasattr(command, "commands") else [""]
            yield from (f"{name} {word}".strip() for word in inner)

    commands = {feature.name for feature in COMMANDS}
    assert commands == set(names(typer.main.get_command(app))) >= set(SAME_AS_COMMAND.values())
    public = {name for name in polvbs.__all__ if inspect.isfunction(getattr(polvbs, name))}
    assert public <= {feature.name for feature in FUNCTIONS} | SAME_AS_COMMAND.keys()


@pytest.mark.skipif(sys.platform != "linux", reason="reads the memory from /proc")
def test_a_row_has_both_sizes_and_the_peer(tmp_path):
    (maos,) = (feature for feature in FUNCTIONS if feature.name == "maos")
    inputs = Inputs(100, tmp_path, tmp_path)
    name, *times, memory, speed = run.cells(maos, run.function, inputs, inputs)
    assert name == "`maos`" and [time[-1] for time in times] == ["s", "s"]
    assert memory.endswith(" GB") and " × mt2" in speed
