"""Check the options of the fitting functions, and explain a fit that cannot be made."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.mixtures.learning.family.model import Model
from expfam_runtime.mixtures.learning.parts import NO_WEIGHT, CollapseError, Members, Problem, State
from expfam_runtime.mixtures.learning.search.search import sample_size
from expfam_runtime.mixtures.learning.subsample import draw
from expfam_runtime.mixtures.mixture import Mixture


def whole_number(name: str, value: Any, least: int) -> int:
    """The value as an int, if it is one of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number >= {least}, not {value!r}")
    return int(value)


def component_counts(n_components: int | Iterable[int] | None, init: Any) -> list[int]:
    """The numbers of components to try, in rising order."""
    if n_components is None:
        if init is None:
            raise ArgumentError("give n_components, or a mixture to start from as init")
        return [init.n_components]
    given = n_components if isinstance(n_components, Iterable) else [n_components]
    counts = sorted({whole_number("n_components", count, 1) for count in given})
    if not counts:
        raise InputError("n_components must hold at least one number")
    if init is not None and counts != [init.n_components]:
        raise InputError(f"n_components is {n_components}, but init has {init.n_components}")
    return counts


def observations(sample_size: Any, family: Any, fixed: dict[str, Any]) -> float | None:
    """The checked `sample_size`. If the family has a fixed parameter so named, it goes there."""
    if sample_size is None:
        return None
    if "sample_size" in getattr(getattr(family, "definition", None), "fixed", ()):
        fixed["sample_size"] = sample_size
        return None
    if isinstance(sample_size, bool) or not isinstance(sample_size, Real):
        raise InputError(f"sample_size must be a number, not {sample_size!r}")
    if not 1 <= float(sample_size) < np.inf:
        raise InputError(f"sample_size must be finite and at least 1, not {sample_size!r}")
    return float(sample_size)


def seed_from(rng: int | np.random.Generator | None) -> int:
    """One seed for a whole fit, so that each number of components gets the same samples."""
    return int(np.random.default_rng(rng).integers(1 << 62))


def inherited(init: Mixture, omitted: Iterable[str]) -> dict[str, Any]:
    """The values that all the components of `init` have for some fixed parameters."""
    values = {name: init.components.fixed[name] for name in omitted}
    for name, value in values.items():
        if (value != value[0]).any():
            raise InputError(f"the components of init must share one value of {name}")
    return {name: value[0] for name, value in values.items()}


def initial_state(init: Mixture, model: Model) -> State:
    """The state of `init`, which must suit the data and the fixed parameters."""
    if init.event_shape != (shape := model.shape):
        raise InputError(f"init is for rows of shape {init.event_shape}, but x has rows of {shape}")
    for name, value in model.fixed.items():
        if (init.components.fixed[name] != value).any():
            raise InputError(f"init has another value of {name} than the one given")
    values = {name: init.components.parameters[name] for name in model.domains}
    return State(np.maximum(init.weights, NO_WEIGHT), (Members(model, values),))


def explained(problem: Problem, name: str, count: int, failure: CollapseError) -> InputError:
    """The error for data that gave no mixture, with the reason why one member fails, if it does."""
    message = f"no {count}-component fit of {name} was found: {failure}"
    rows = draw(problem.data, sample_size(problem, count), seed=0).rows
    for part in problem.parts:
        if reason := part.why_no_fit(part.own(rows)[0]):
            return InputError(f"{message}. Even for one member, {reason}")
    return InputError(f"{message}. Try fewer components, or look for ties and far outliers in x")
