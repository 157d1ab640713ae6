"""The whole accuracy sweep, beside SciPy and PyTorch: `python -m benchmarks.accuracy`."""

from importlib import import_module
from typing import Any

# The cases and their oracle are the test suite's. It has no types, so it is imported by name.
sweep: Any = import_module("tests.support.sweep")
members: Any = import_module("tests.support.members")
counterparts: Any = import_module("tests.support.counterparts")
