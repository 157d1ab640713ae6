"""The time to import the library."""

import operator
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Case, Settings, Suite


def _cases(settings: Settings) -> Iterator[Case]:
    peers = {"SciPy": partial(_import, "scipy.stats")}
    yield Case("all", "import", partial(_import, "expfam"), peers, operator.eq)


def _import(module: str) -> int:
    return subprocess.check_call([sys.executable, "-c", f"import {module}"])


SUITE = Suite(
    "startup", "a new Python that imports `expfam` or `scipy.stats`, from start to exit.", _cases
)
