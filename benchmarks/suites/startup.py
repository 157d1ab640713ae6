"""The time to import the library."""

import operator
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Case, Settings, Suite


def _cases(settings: Settings) -> Iterator[Case]:
    for label, ours, theirs in (
        ("import", "import expfam", "import scipy.stats"),
        (
            "import and a first log density",
            "import expfam; expfam.Gamma(shape=2, scale=3).logpdf(1)",
            "import scipy.stats; scipy.stats.gamma.logpdf(1, 2, scale=3)",
        ),
    ):
        yield Case("all", label, partial(_run, ours), {"SciPy": partial(_run, theirs)}, operator.eq)


def _run(code: str) -> int:
    return subprocess.check_call([sys.executable, "-c", code])


SUITE = Suite("startup", "a new Python, from start to exit, beside `scipy.stats`.", _cases)
