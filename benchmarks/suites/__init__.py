"""The suites. To add one, write a module here that has a `SUITE`."""

from importlib import import_module
from pkgutil import iter_modules

from benchmarks.harness import Suite

NAMES = tuple(module.name for module in iter_modules(__path__))


def load(name: str) -> Suite:
    """A suite is imported only when it runs, as its peers are slow to load and may be absent."""
    suite: Suite = import_module(f"{__name__}.{name}").SUITE
    return suite
