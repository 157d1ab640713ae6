"""The Jeffreys prior, whose density is the volume element of the Fisher metric."""

from __future__ import annotations

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.information.arguments import Member
from expfam_runtime.information.batches import Batch, form_of
from expfam_runtime.information.fisher import Coordinates, half_logdet
from expfam_runtime.information.volume import log_total


def _log_volumes(p: Member) -> Array:
    """The log of the Fisher volume of the family, for each value of the fixed parameters."""
    d, size = p.definition, len(p.batch_shape)
    family = Batch(form_of(d, (), only_fixed=True), [p.context[name] for name in d.fixed])
    shapes = [block.shape[size:] for block in p.natural]
    logs, known = np.empty(family.shape), {}
    for index in np.ndindex(family.shape):
        fixed = family.take(index, family.shape).named
        if (key := tuple(value.tobytes() for value in fixed.values())) not in known:
            title = f"the Jeffreys prior of {type(p).__name__}"
            known[key] = log_total(title, d, fixed, shapes, p.dimension)
        logs[index] = FLOATS.number(known[key])
    return logs


def log_jeffreys_prior(
    p: Member, coordinates: Coordinates = "source", *, normalised: bool = False
) -> Array:
    """The log density of the Jeffreys prior, which does not overflow in many dimensions.

    Parameters
    ----------
    p, coordinates, normalised
        As for `jeffreys_prior`.

    Returns
    -------
    ndarray
        Half the log determinant of the Fisher information, less the log total if `normalised`.

    Examples
    --------
    >>> print(ef.log_jeffreys_prior(ef.Poisson(rate=4)).round(4))  # -log(rate) / 2
    -0.6931
    """
    logs = half_logdet(p, coordinates)
    return logs - _log_volumes(p) if normalised else logs


def jeffreys_prior(
    p: Member, coordinates: Coordinates = "source", *, normalised: bool = False
) -> Array:
    """The density of the Jeffreys prior at a member.

    Parameters
    ----------
    p : Family
        A member, or a batch.
    coordinates : {"source", "natural", "expectation"}
        What it is a density over: the family's own parameters, theta or eta.
    normalised : bool
        Whether to divide it by its total, which is integrated numerically.

    Returns
    -------
    ndarray
        The square root of the determinant of `p.fisher_information(coordinates)`.

    Raises
    ------
    ValueError
        If `normalised` and the total is infinite, as it is for most families, or out of reach.

    Examples
    --------
    >>> print(ef.jeffreys_prior(ef.Bernoulli(p=0.5), normalised=True).round(6))  # 2 / pi
    0.63662
    """
    logs = log_jeffreys_prior(p, coordinates, normalised=normalised)
    with np.errstate(over="ignore", under="ignore"):
        return np.exp(logs)
