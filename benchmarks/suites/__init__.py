"""The suites. To add one, write a module that has a `SUITE`, and name it here."""

from importlib import import_module

from benchmarks.harness import Suite

NAMES = ("density", "fit", "kl", "sampling", "memory", "startup")


def load(name: str) -> Suite:
    """A suite is imported only when it runs, as its peers are slow to load and may be absent."""
    suite: Suite = import_module(f"{__name__}.{name}").SUITE
    return suite
