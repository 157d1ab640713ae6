"""What EM, and the search for its start, need to know about a row.

A row is made of *parts* that are independent within each component, so that

    log p(row) = log sum_j weight_j exp(sum over the parts of log p_j(that part of the row)).

An array of one family is a single part, `family.part.FamilyPart`. A table has one for each group of
columns. Whatever else varies by row, such as a fixed parameter or a mark of censoring, travels in
further columns of the same array, so that it is sampled and cut into blocks with its row.

One step of EM goes like this for each part:

1. `Part.route` prepares the k current `Members` for evaluation.
2. On each block, `Part.select` picks the part's own columns, and the rows that have them. The rest
   get the weight 0 in this part: they add nothing to its log density or to its sums.
3. `Route.logs` gives the log densities, from which EM finds each component's shares of the rows,
   and `Route.sums` adds up the statistics under those shares.
4. `Route.maximise` turns the sums of all the blocks into new values.

Parts, routes and sums must be picklable, since a Dask cluster gets copies of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.errors import InputError
from expfam_runtime.family import Family
from expfam_runtime.mixtures.learning.data import Block, Data, Remembering

T = TypeVar("T")
#: Parameters by name, with the components along axis 0.
Values: TypeAlias = dict[str, Array]

#: The weight of an empty component, whose logarithm is still finite.
NO_WEIGHT = 1e-300
#: Fits are compared with rows spread over whole recording steps, but a component that wide takes a
#: share of the next value. In the result they get this part, which is seven deviations short of it.
NARROW = 0.5
COLLAPSED = "a component collapses onto a point, onto tied values or into a plane"


class CollapseError(InputError):
    """A component has no estimate."""


def chosen(mask: Mask, these: Values, others: Values) -> Values:
    """One set of values for the members in `mask`, and another for the rest."""
    return {
        name: np.where(mask.reshape(mask.shape + (1,) * (v.ndim - mask.ndim)), v, others[name])
        for name, v in these.items()
    }


class Blur(NamedTuple):
    """How members are kept from collapsing. The components lie along axis 0 of each array."""

    #: For a quadratic family, the variance that is added to that of the rows.
    added: Array
    #: For any other, the members (by component and column) that the M step leaves as they are.
    held: Mask
    #: What each member's log density loses by the averaging, beyond what `added` implies.
    losses: Array


class Update(NamedTuple):
    """The result of one part's M step."""

    values: Values
    #: The members that have rows but no estimate, which `Part.mended` then gets; None if none.
    collapsed: Mask | None = None
    #: The size of the terms that cancel in a row's log density, which bounds its rounding.
    size: float = 1.0
    #: The members that need the route of the next level; None if none.
    doubted: Mask | None = None


class Members(Remembering):
    """The k members of one part, as plain and unchecked arrays. They are never changed."""

    def __init__(self, part: "Part", values: Values, blur: Blur | None = None) -> None:
        super().__init__()
        self.part, self.values, self.blur = part, values, blur

    def route(self, level: int) -> "Route | None":
        """`Part.route`, prepared only once."""
        return self.once(level, lambda: self.part.route(self, level))

    @property
    def broadened(self) -> set[int]:
        """The numbers of the components that are kept from collapsing."""
        pairs = () if self.blur is None else zip(self.blur.added, self.blur.held, strict=True)
        return {j for j, (added, held) in enumerate(pairs) if added.any() or held.any()}

    def take(self, index: NDArray[np.intp]) -> "Members":
        """The members with these numbers."""
        values = {name: value[index] for name, value in self.values.items()}
        taken = Members(self.part, values, self.blur and Blur._make(a[index] for a in self.blur))
        return taken if taken.broadened else Members(self.part, values)

    def updated(self, values: Values, failed: Mask | None, counts: Array, size: float) -> Update:
        """New values, but the present ones for the members that are held or have `failed`."""
        if self.blur is not None:
            values = chosen(self.blur.held, self.values, values)
        if failed is None:
            return Update(values, None, size)
        collapsed = (failed.T & (counts > 0)).T & (self.blur is None or ~self.blur.held)
        values = chosen(failed, self.values, values)
        return Update(values, collapsed if collapsed.any() else None, size)


class State(NamedTuple):
    """A mixture during the fit: its weights, and the members of each part."""

    weights: Array
    members: tuple[Members, ...]

    @property
    def broadened(self) -> tuple[int, ...]:
        """The numbers of the components that are kept from collapsing in any part."""
        return tuple(sorted(set().union(*(own.broadened for own in self.members))))

    @property
    def blurred(self) -> bool:
        """Whether any part has a `Blur`."""
        return any(own.blur is not None for own in self.members)

    def unblurred(self) -> "State":
        """The same values, with nothing to keep them from collapsing."""
        return State(self.weights, tuple(Members(own.part, own.values) for own in self.members))

    def in_order(self) -> "State":
        """The components in the order of their parts' keys."""
        keys = [key for own in self.members for key in own.part.sort_keys(own)]
        return self.take(np.lexsort(keys[::-1])) if keys else self

    def take(self, index: NDArray[np.intp]) -> "State":
        """The components with these numbers."""
        return State(self.weights[index], tuple(own.take(index) for own in self.members))


class Sharing(ABC):
    """The rows of `data`, shared out among `count` components."""

    data: Data
    count: int

    @abstractmethod
    def gather(self, part: "Part", collect: Callable[[Block, Array], T]) -> T:
        """One pass: `collect(block, shares)` on the part's own rows, added up with `+`.

        The shares have the shape (k, rows), include the rows' weights, and must not be overwritten.
        """


class Route(ABC):
    """One way to evaluate the members of a part, and to improve them."""

    #: About how many numbers the work on one row holds at once, which sizes the blocks.
    footprint: float
    #: If `logs` is linear in some numbers, and reads nothing else: a row of them for each member.
    coefficients: Any = None

    @abstractmethod
    def logs(self, block: Block) -> Array:
        """The log densities of the part's own rows, as a new array of shape (k, rows)."""

    @abstractmethod
    def sums(self, block: Block, shares: Array) -> Any:
        """What `maximise` needs from one block, as for `Sharing.gather`."""

    @abstractmethod
    def maximise(self, sums: Any, members: Members, sharing: Sharing) -> Update:
        """Values no less likely than those of `members`.

        `sharing` allows further passes under the same shares.
        """

    def omitted(self, data: Data) -> float:
        """What to add to the weighted sum of the rows' logs, for the objective that EM raises.

        That is any term which all components share and `logs` skips, and any log prior. The unit of
        weight is `data.unit`, so one observation counts `data.weight / data.origin.rows`.
        """
        return 0.0

    def in_one_loop(self, block: Block, log_weights: Array) -> tuple[float, Array, Any] | None:
        """For a row's only part: a block's log likelihood, total shares and `sums`; or None.

        The log weights have the shape (k, mixtures), as in `Mixing`.
        """
        return None


class Part(ABC):
    """Some columns of each row, and the kind of distribution that they have in each component."""

    #: The free parameters of one component, and the numbers that one row gives to estimate them.
    component_size: int
    row_size: int
    #: Whether densities are probabilities, so that the likelihood is bounded.
    discrete: bool
    #: The products that a row takes for each component, if they are not one for each parameter.
    work: float | None = None

    def select(self, x: Any) -> tuple[Any, Mask | None]:
        """The part's columns of some rows, and which rows to count; None for all."""
        return x, None

    def own(self, block: Block) -> tuple[Block, Mask | None]:
        """The block that this part's routes get, and which of the rows it holds."""

        def selected() -> tuple[Block, Mask | None]:
            x, present = self.select(block.x)
            if present is None or present.all():
                return Block(x, block.weights), None
            return Block(
                x[present], None if block.weights is None else block.weights[present]
            ), present

        return block.once(self, selected)

    @abstractmethod
    def route(self, members: Members, level: int) -> Route | None:
        """The quickest route at level 0, then more careful ones, and None after the last."""

    @abstractmethod
    def start(self, sharing: Sharing) -> Members:
        """Members that fit a first sharing of a sample, and from which EM can move.

        Raises:
            CollapseError: if there are none.
        """

    @abstractmethod
    def points(self, sample: Data) -> tuple[Array, Array | None]:
        """The own rows of a sample as dense (rows, m) points, by which to partition it.

        The second array has their dual coordinates, if the inner product of the differences in both
        is a better distance than that between standardised points.
        """

    @abstractmethod
    def coordinates(self, members: Members) -> Array:
        """The members as one vector, along which EM's steps can be extrapolated."""

    @abstractmethod
    def at(self, point: Array, near: Members) -> Members:
        """The members with these coordinates. Any that would be invalid stays as in `near`."""

    @abstractmethod
    def batch(self, members: Members) -> Family:
        """The members as the user gets them."""

    def mended(
        self, members: Members, sharing: Sharing, collapsed: Mask | None, width: float, exact: bool
    ) -> Members:
        """The members, kept from collapsing; the same object if they need nothing.

        By default the `collapsed` are just held. `family.collapse` explains `width` and `exact`.
        """
        if collapsed is None:
            return members
        none = np.zeros(collapsed.shape)
        blur = members.blur or Blur(none, none > 0, none)
        return Members(self, members.values, blur._replace(held=blur.held | collapsed))

    def exact(self, members: Members) -> Route:
        """A route whose `logs` are whole log densities to ten digits, and that omits nothing."""
        route = self.route(members, 0)
        assert route is not None
        return route

    def rounding(self, before: Members, after: Members, size: float) -> float:
        """The `size` that bounds how far a step's objective is from the mean log likelihood.

        Where that is infinite or too large, the result's log likelihood takes a pass by `exact`.
        """
        return np.inf

    def overcharge(self, members: Members) -> Array | float:
        """How much of each member's mean log density a blur takes off, beyond what is fair."""
        return 0.0

    def sort_keys(self, members: Members) -> list[Array]:
        """Arrays of k numbers by which to order the components, the most important first."""
        return []

    def require_spread(self, data: Data) -> None:  # noqa: B027  Most parts have nothing to check.
        """Raise a CollapseError if the rows as a whole have no estimate, which a blur may hide."""

    def why_no_fit(self, rows: Block) -> str | None:
        """Why these own rows allow not even one component, if that is so."""
        return None


class Problem(NamedTuple):
    """Checked rows, and the parts that each is made of."""

    data: Data
    parts: tuple[Part, ...]

    @property
    def component_size(self) -> int:
        """The free parameters of one component."""
        return sum(part.component_size for part in self.parts)

    @property
    def work(self) -> float:
        """The products that a row takes for each component."""
        return sum(part.work or part.component_size or 1 for part in self.parts)

    @property
    def row_size(self) -> int:
        """The numbers in one row."""
        return sum(part.row_size for part in self.parts)
