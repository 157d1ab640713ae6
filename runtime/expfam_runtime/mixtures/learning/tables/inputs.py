"""The options of `fit_mixture` that arrays and tables share."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from math import inf
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.errors import ArgumentError, InputError, UnsupportedError
from expfam_runtime.family import Family
from expfam_runtime.fitting.sparse import implied_total
from expfam_runtime.mixtures.learning.checks import Reading, reading_of
from expfam_runtime.mixtures.learning.parts import Problem, State
from expfam_runtime.mixtures.rows import CENSORING, is_censoring
from expfam_runtime.solvers.chart import placed


class Prepared(NamedTuple):
    """A problem for EM, the way from its states to a mixture, and any state to start from."""

    problem: Problem
    assemble: Callable[[State], Any]
    start: State | None


class Options(NamedTuple):
    """What `fit_mixture` was given besides the families and the rows."""

    weights: Any
    keywords: dict[str, Any]
    missing: bool
    smoothing: float
    sample_size: float | None
    init: Any


def checked_family(family: Any) -> type[Family]:
    """The argument, if it is a family's class."""
    if not (isinstance(family, type) and issubclass(family, Family)):
        raise ArgumentError(f"family must be a family's class, or a dict of them, not {family!r}")
    return family


def checked_smoothing(value: Any) -> float:
    """The weight of a prior."""
    if isinstance(value, bool) or not (isinstance(value, Real) and 0 <= float(value) < inf):
        raise InputError(f"smoothing must be a finite number >= 0, not {value!r}")
    return float(value)


def options_of(
    family: Any,
    weights: Any,
    fixed: Mapping[str, Any],
    missing: Any,
    smoothing: Any,
    sample_size: float | None,
    init: Any,
) -> Options:
    """The checked options. If a family has a parameter named like one, the value goes there."""
    entries = family.items() if isinstance(family, Mapping) else [(None, checked_family(family))]
    definitions = [family_and_options(*entry)[0].definition for entry in entries]
    taken = {name for definition in definitions for name in definition.fixed}
    keywords = {k: v for k, v in fixed.items() if not (v is None and k in CENSORING)}
    own = {"missing": missing, "smoothing": smoothing}
    keywords |= {name: own.pop(name) for name in taken & own.keys() if own[name] is not None}
    if not isinstance(missing := own.get("missing"), bool | np.bool_ | None):
        raise InputError(f"missing must be True or False, not {missing!r}")
    smoothing = 0.0 if own.get("smoothing") is None else checked_smoothing(smoothing)
    return Options(weights, keywords, bool(missing), smoothing, sample_size, init)


def reading_with(
    family: type[Family], fixed: Mapping[str, Any], varying: Any
) -> tuple[Reading, Any]:
    """The reading, with stand-ins for the fixed parameters that vary; and any that is a total."""
    definition = family.definition
    if "truncated" in (*fixed, *varying) and "truncated" not in definition.fixed:
        raise UnsupportedError("a mixture takes censored rows, but not truncated ones")
    given = dict(fixed)
    for name in varying:
        if is_censoring(definition, name):
            if definition.support.rank:
                raise ArgumentError(f"{name} needs scalar data, unlike those of {family.__name__}")
        elif name in definition.fixed and definition.fixed[name].rank:
            raise UnsupportedError(f"only a number can vary by row, and {name} is not one")
        else:
            domain: Any = definition.fixed.get(name)
            bounds = (
                [
                    b if not callable(b) else e
                    for b, e in ((domain.lower, -inf), (domain.upper, inf))
                ]
                if domain
                else (0, 2)
            )
            value = placed(np.zeros(()), *bounds)
            given[name] = np.ceil(value) if domain and domain.integer else value
    total = implied_total(definition, given)
    return reading_of(family, given | ({total: 1} if total else {})), total


def family_and_options(key: Hashable, entry: Any) -> tuple[type[Family], dict[str, Any]]:
    """What a table's dict holds for one key: a family, or a pair of one and its keywords."""
    family, own = entry if isinstance(entry, tuple) and len(entry) == 2 else (entry, {})
    if isinstance(entry, partial) and not entry.args:
        family, own = entry.func, entry.keywords
    if not (isinstance(family, type) and issubclass(family, Family) and isinstance(own, Mapping)):
        raise ArgumentError(
            f"for column {key!r}, give a family's class, or a pair of one and a dict of its "
            f"keywords, not {entry!r}"
        )
    return family, dict(own)
