"""A finite mixture of members of one family."""

from collections.abc import Iterable
from dataclasses import dataclass

from numpy.typing import ArrayLike

from expfam_runtime.family import Family
from expfam_runtime.mixtures.components import checked_components, checked_weights
from expfam_runtime.numerics import Array
from expfam_runtime.numerics.arithmetic import Shape


@dataclass(frozen=True, init=False, eq=False)
class Mixture:
    """The distribution sum_j weights[j] * components[j]."""

    components: Family
    weights: Array

    def __init__(
        self, components: Family | Iterable[Family], weights: ArrayLike | None = None
    ) -> None:
        members = checked_components(components)
        vars(self).update(
            components=members, weights=checked_weights(weights, members.batch_shape[0])
        )

    @property
    def n_components(self) -> int:
        """The number of components."""
        return len(self.weights)

    @property
    def event_shape(self) -> Shape:
        """The shape of one observation."""
        return self.components.batch_shape[1:] + self.components.event_shape
