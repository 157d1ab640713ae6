"""Running the `expfam` command, and looking at what it leaves."""

import os
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from expfam_generator.command.cli import expfam

ROOT = Path(__file__).parents[2]

#: A card that is quick to build, and not in the catalog.
CARD = """\
name: {name}
support: x <= 1
parameters:
  rate: positive
natural:
  theta: rate
t: x
F: {F}
k: 0
"""
RIGHT_F = "theta - log(theta)"


def write_card(path, name="Ramp", F=RIGHT_F, more=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(CARD.format(name=name, F=F) + more, encoding="utf-8")
    return path


def invoke(*arguments):
    """Run the command in this process. An exception that would be a traceback is raised."""
    return CliRunner().invoke(expfam, list(map(str, arguments)), catch_exceptions=False)


def python(*arguments, cwd=None, **environment):
    """Run a new Python, which must succeed."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done


def snapshot(folder):
    """Everything under a folder, hidden or not: each file's bytes, and None for a folder."""
    return {
        path.relative_to(folder).as_posix(): None if path.is_dir() else path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if "__pycache__" not in path.parts
    }
