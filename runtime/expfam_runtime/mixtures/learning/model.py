"""What stays the same during a fit, and what changes from step to step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.arithmetic.interface import Mask, Shape
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Domain, Interval, Simplex, Sphere, Vectors
from expfam_runtime.family import Family
from expfam_runtime.lazy import lazy
from expfam_runtime.mixtures.learning.quadratic import Quadratic
from expfam_runtime.mixtures.mixture import Mixture

#: Source parameters by name, with the components along axis 0.
Values: TypeAlias = dict[str, Array]

#: The weight of an empty component, whose logarithm is still finite.
NO_WEIGHT = 1e-300
# How far inside a closed end at 0 a limit member is put: its reciprocal can still be summed.
_OFF_ZERO = 1e-150


class Blur(NamedTuple):
    """How components are kept from collapsing. They lie along axis 0 of each array."""

    #: For a quadratic family, the variance that is added to that of the rows.
    added: Array
    #: For any other, the members (by component and column) that the M step leaves as they are.
    held: Mask
    #: What each member's log density loses by the averaging, beyond what `added` implies.
    losses: Array

    @classmethod
    def none(cls, model: "Model", state: "State") -> "Blur":
        """One that changes nothing."""
        count, rank = len(state.weights), 1 + bool(model.quadratic and model.quadratic.full)
        losses = np.zeros((count, *model.columns))
        return cls(np.zeros((count,) + model.centre.shape * rank), losses > 0, losses)


class State(NamedTuple):
    """A mixture as plain, unchecked arrays."""

    weights: Array
    values: Values
    blur: Blur | None = None

    @property
    def broadened(self) -> tuple[int, ...]:
        """The numbers of the components that are kept from collapsing."""
        if self.blur is None:
            return ()
        pairs = enumerate(zip(self.blur.added, self.blur.held, strict=True))
        return tuple(j for j, (added, held) in pairs if added.any() or held.any())

    def take(self, index: NDArray[np.intp]) -> "State":
        """The components with these numbers."""
        values = {name: value[index] for name, value in self.values.items()}
        blur = self.blur and Blur._make(part[index] for part in self.blur)
        state = State(self.weights[index], values, blur)
        return state if state.broadened else state._replace(blur=None)

    @classmethod
    def of(cls, mixture: Mixture, model: "Model") -> "State":
        """The state of a mixture that suits the model."""
        given = mixture.components.parameters
        values = {name: given[name] for name in model.domains}
        return cls(np.maximum(mixture.weights, NO_WEIGHT), values)


def entries_of(domain: Domain) -> Interval | None:
    """The interval in which each number of a value lies, if there is one."""
    inner = domain.entries if isinstance(domain, Vectors) else domain
    return inner if isinstance(inner, Interval) else None


def chosen(mask: Mask, these: Values, others: Values) -> Values:
    """One set of values for the components in `mask`, and another for the rest."""
    return {
        name: np.where(mask.reshape(mask.shape + (1,) * (v.ndim - mask.ndim)), v, others[name])
        for name, v in these.items()
    }


@dataclass(frozen=True, eq=False)
class Model:
    """A family, its fixed parameters, and the shape of the data."""

    family: type[Family]
    fixed: Mapping[str, Array]
    #: The fixed parameters that were left out, and so are estimated for each component.
    estimated: tuple[str, ...]
    #: The shape of the independent columns in a row: () or (count,).
    columns: Shape
    dimension: int | None
    #: The shape of each block of t in one row, after the columns.
    blocks: tuple[Shape, ...]
    quadratic: Quadratic | None
    #: With a quadratic, a point near the data about which its features are taken.
    centre: Array
    #: A few of the rows.
    examples: Array

    @property
    def definition(self) -> Definition:
        """The family's formulas."""
        return self.family.definition

    @property
    def discrete(self) -> bool:
        """Whether densities are probabilities, so that the likelihood is bounded."""
        return self.definition.support.integer

    @property
    def domains(self) -> dict[str, Domain]:
        """The domain of everything that is estimated."""
        domains = self.definition.domains
        return {name: domains[name] for name in (*self.definition.parameters, *self.estimated)}

    @lazy
    def row_size(self) -> int:
        """The numbers in one row."""
        return prod(self.columns + self.definition.support.shape(self.dimension))

    @lazy
    def width(self) -> int:
        """The number of features of one row, the leading 1 included."""
        if self.quadratic is None:
            return 1 + prod(self.columns) * sum(map(prod, self.blocks))
        d = len(self.centre)
        return 1 + d + (d * (d + 1) // 2 if self.quadratic.full else d)

    @lazy
    def component_size(self) -> int:
        """The free parameters of one component."""
        d = self.dimension or 0
        sizes = (
            (1, d - isinstance(domain, Simplex | Sphere), d * (d + 1) // 2)[domain.rank]
            for domain in self.domains.values()
        )
        return prod(self.columns) * sum(sizes)

    @lazy
    def closed(self) -> tuple[str, ...]:
        """The parameters that may sit on an end of their domain."""
        pairs = ((name, entries_of(domain)) for name, domain in self.definition.parameters.items())
        return tuple(name for name, entries in pairs if entries and any(entries.closed))

    def context(self, values: Values) -> dict[str, Any]:
        """Everything that a formula or a bound may ask for."""
        return {"d": self.dimension, **self.fixed, **values}

    def clipped(self, values: Values, margin: bool = False) -> Values:
        """Values within their closed bounds or, with `margin`, so far in that theta is finite."""
        if not self.closed:
            return values
        values, context = dict(values), self.context(values)
        for name in self.closed:
            entries = entries_of(self.definition.parameters[name])
            assert entries is not None
            ends = zip(entries.bounds(context), entries.closed, (1, -1), strict=True)
            for end, closed, inward in ends:
                if closed:
                    if margin:
                        end = end + inward * (abs(end) * 2 * FLOATS.unit + _OFF_ZERO)
                    values[name] = (np.maximum if inward > 0 else np.minimum)(values[name], end)
        return values

    def at_limit(self, values: Values) -> bool:
        """Whether any member is a limit member."""
        inside = self.clipped(values, margin=True)
        return any((inside[name] != values[name]).any() for name in self.closed)

    def inside(self, values: Values) -> Mask:
        """Which entries of the batch are members."""
        context, domains = self.context(values), self.definition.domains
        masks = [domains[name].contains(v, context) for name, v in values.items()]
        return np.asarray(np.logical_and.reduce(np.broadcast_arrays(*masks)))

    def failures(self, values: Values) -> Mask | None:
        """Which entries of the batch are not members; None if all are."""
        context, domains = self.context(values), self.definition.domains
        if all(domains[name].holds(v, context) for name, v in values.items()):
            return None
        return ~self.inside(values)

    def fixed_in(self, columns: Any) -> Values:
        """The fixed parameters of the columns that an index picks."""
        if not self.columns:
            return dict(self.fixed)
        return {name: np.broadcast_to(v, self.columns)[columns] for name, v in self.fixed.items()}

    def flatten(self, blocks: Sequence[Array], out: Array) -> Array:
        """Put blocks of t or of theta side by side in `out`, after its first column."""
        start = 1
        for block, shape in zip(blocks, self.blocks, strict=True):
            whole = (len(out), *self.columns, *shape)
            if block.shape != whole:
                block = np.broadcast_to(block, whole)
            size = prod(whole[1:])
            out[:, start : start + size] = block.reshape(len(out), size)
            start += size
        return out

    def unflatten(self, flat: Array) -> list[Array]:
        """The blocks that lie side by side after the first column."""
        blocks, start = [], 1
        for shape in self.blocks:
            size = prod(self.columns + shape)
            blocks.append(flat[:, start : start + size].reshape(len(flat), *self.columns, *shape))
            start += size
        return blocks

    def members(self, values: Values) -> Family:
        """The components, as one checked batch."""
        return self.family(**values, **self.fixed)._with_estimated(self.estimated)

    def mixture(self, state: State) -> Mixture:
        """The checked mixture."""
        return Mixture(self.members(state.values), state.weights)
