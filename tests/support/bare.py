"""Families stripped to what the required keys of a card give."""

from dataclasses import replace
from functools import cache


@cache
def bare(family):
    """The same family with no sampler, moments, entropy or counterpart in SciPy."""
    optional = dict.fromkeys(["sampler", "scipy", "mean", "variance", "entropy"])
    optional |= dict.fromkeys(["entry_variances", "resultant", "tails"])
    return type(family.__name__, (family,), {"definition": replace(family.definition, **optional)})
