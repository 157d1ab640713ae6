"""What a framework supplies, and the branches that keep every derivative finite."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from expfam_runtime.arithmetic import Value
from expfam_runtime.arithmetic.interface import Shape


class Backend:
    """The tensors of one framework, dtype and device."""

    #: The module of the array API's functions, and that of the special functions.
    ops: Any
    special: Any
    dtype: Any
    eps: float
    tiny: float
    huge: float

    def tensor(self, value: Any) -> Value:
        """Return a number, a NumPy array or a tensor as a tensor of this dtype and device."""
        raise NotImplementedError

    def detach(self, x: Value) -> Value:
        """Return the same values, with no derivative."""
        raise NotImplementedError

    def visible(self, x: Value) -> bool:
        """Tell whether Python can read the values at no cost, and so skip needless work."""
        return False

    def arange(self, n: int, whole: bool = False) -> Value:
        """Return 0 to n - 1, as floats or, if `whole`, as indices."""
        raise NotImplementedError

    def factor(self, matrix: Value) -> Value:
        """Return the lower Cholesky factor, or NaN."""
        raise NotImplementedError

    def solve_lower(self, lower: Value, right: Value) -> Value:
        """Solve a triangular system with a matrix on the right. The batches broadcast."""
        raise NotImplementedError

    def broadcast_shapes(self, *shapes: Shape) -> Shape:
        """Return the shape to which several broadcast."""
        if all(shape == shapes[0] or not shape for shape in shapes):
            return tuple(shapes[0]) if shapes else ()
        return tuple(self.ops.broadcast_shapes(*shapes))

    def if_any(self, needed: Value, work: Callable[[], Value], otherwise: Value) -> Value:
        """Return `work()`, or else `otherwise` if it is known that no entry needs the work."""
        return work()

    def repeat(self, step: Callable[[Any], tuple[Any, Value]], state: Any, limit: int) -> Any:
        """Iterate `state, more = step(state)`, with no derivative. It may go on after `more`."""
        for _ in range(limit):
            state, more = step(state)
            if self.visible(more) and not more.any():
                break
        return state

    def surely(self, x: Value, above: float = -math.inf, below: float = math.inf) -> bool:
        """Tell whether every entry is known to lie strictly between two numbers."""
        return False

    def guarded(self, used: Value, x: Value, rank: int = 0) -> Value:
        """Return x, with no derivative through the entries whose result will not be used.

        The NaN that such an entry sends back, as 0 times infinity, stops here.
        """
        if isinstance(x, int | float) or x is None:
            return x
        return self.ops.where(used[(..., *[None] * rank)], x, self.detach(x))

    def piecewise(
        self, chosen: Value, first: Callable[..., Value], second: Callable[..., Value], *xs: Value
    ) -> Value:
        """Apply `first` to the chosen entries of some scalars, and `second` to the others."""
        if self.visible(chosen) and (count := chosen.count_nonzero()) in (0, chosen.numel()):
            return (first if count else second)(*xs)
        one = first(*(self.guarded(chosen, x) for x in xs))
        return self.ops.where(chosen, one, second(*(self.guarded(~chosen, x) for x in xs)))

    def refined(
        self,
        value: Value,
        doubtful: Value,
        function: Callable[..., Value],
        arguments: Sequence[Value],
        ranks: Sequence[int] | None = None,
    ) -> Value:
        """Return a scalar `value`, with its doubtful entries computed again by `function`.

        Arguments with `ranks` are those of a whole formula, which is worth skipping if it can be.
        """
        pairs = list(zip(arguments, ranks or [0] * len(arguments), strict=True))
        if not self.visible(doubtful):

            def whole() -> Value:
                better = function(*(self.guarded(doubtful, x, rank) for x, rank in pairs))
                return self.ops.where(doubtful, better, value)

            return whole() if ranks is None else self.if_any(doubtful, whole, value)
        if not doubtful.any():
            return value
        if doubtful.numel() == 1:
            return function(*arguments).expand(value.shape)
        places = doubtful.nonzero(as_tuple=True)

        def picked(x: Value, rank: int) -> Value:
            if isinstance(x, int | float) or x is None:
                return x
            event = x.shape[x.ndim - rank :]
            if x.numel() == math.prod(event):
                return x.reshape(event)
            return x.expand(*doubtful.shape, *event)[places]

        return value.index_put(places, function(*(picked(*pair) for pair in pairs)))
