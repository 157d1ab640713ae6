"""Ordinary mixtures of every family."""

import expfam as ef

from .catalog import Example

WEIGHTS = (0.5, 0.2, 0.3)


def example_mixture(name, seed=0):
    """Three components with the same fixed parameters, and the example that they came from."""
    example = Example(name, seed)
    return ef.Mixture(example.batch([example.parameters, *example.others(2)]), WEIGHTS), example
