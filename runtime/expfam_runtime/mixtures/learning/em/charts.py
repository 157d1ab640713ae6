"""Coordinates in which a parameter can move any distance and stay between its bounds."""

from math import inf
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.domains import Domain
from expfam_runtime.mixtures.learning.model import entries_of


class Chart(NamedTuple):
    """The logarithm of the gap to one bound, or of the odds between two; with none, the value."""

    lower: float = -inf
    upper: float = inf

    @classmethod
    def of(cls, domain: Domain) -> "Chart":
        """The chart for a domain. A bound that depends on other parameters is left out."""
        entries = entries_of(domain)
        if entries is None:
            return cls()
        lower, upper = entries.lower, entries.upper
        return cls(-inf if callable(lower) else lower, inf if callable(upper) else upper)

    def place(self, value: Array) -> Array:
        """The coordinate of a value."""
        if self.upper == inf:
            return value if self.lower == -inf else np.log(value - self.lower)
        gap = self.upper - value
        return np.log(1 / gap if self.lower == -inf else (value - self.lower) / gap)

    def value(self, place: Array) -> Array:
        """The value at a coordinate."""
        if self.upper == inf:
            return place if self.lower == -inf else self.lower + np.exp(place)
        if self.lower == -inf:
            return self.upper - np.exp(-place)
        return np.asarray(self.lower + (self.upper - self.lower) * expit(place))
