"""A block of checked rows, each an exact value or an interval, seen through a window."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf, tau
from typing import Any, Self

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Circle, point_masses
from expfam_runtime.core.inputs import as_float64, as_real
from expfam_runtime.core.parameters import describe
from expfam_runtime.errors import InputError
from expfam_runtime.univariate.masses import support_ends

#: The names of the columns that hold the two ends of `truncated`.
WINDOW = ("truncated[0]", "truncated[1]")


@dataclass(frozen=True)
class Rows:
    """Rows of positive weight. An interval is (low, high], for whole numbers too.

    An `exact` row has its value in `high`. Its `low` is the same, or for a whole number one less.
    """

    exact: Mask
    low: Array
    high: Array
    weights: Array
    #: The interval outside which a row would not have been seen. An end may be one for all rows.
    window: tuple[Any, Any] | None
    #: The known parameters that have a value for each row.
    own: Mapping[str, Array]

    def __len__(self) -> int:
        return len(self.exact)

    def __getitem__(self, at: Any) -> Self:
        window: Any = self.window and tuple(e[at] if np.ndim(e) else e for e in self.window)
        own = {name: value[at] for name, value in self.own.items()}
        return type(self)(
            self.exact[at], self.low[at], self.high[at], self.weights[at], window, own
        )

    @classmethod
    def joined(cls, blocks: Sequence[Self]) -> Self:
        """Concatenate blocks."""
        if len(blocks) == 1:
            return blocks[0]
        names, first = ("exact", "low", "high", "weights"), blocks[0]
        exact, low, high, weights = (np.concatenate([vars(b)[k] for b in blocks]) for k in names)
        window: Any = first.window and tuple(
            np.concatenate(ends) if np.ndim(ends[0]) else ends[0]
            for ends in zip(*[block.window or () for block in blocks], strict=True)
        )
        own = {name: np.concatenate([block.own[name] for block in blocks]) for name in first.own}
        return cls(exact, low, high, weights, window, own)


def checked_rows(
    definition: Definition,
    known: Mapping[str, Any],
    columns: Mapping[str, Any],
    own: Mapping[str, Any],
    first: int,
) -> Rows:
    """Copy and check the columns of `estimate`, for a block that starts at row `first`.

    Raises:
        InputError: naming the first faulty row of positive weight.
    """
    support = definition.support
    x = np.array(support.snapped(as_real(columns["x"], "x")), np.float64)
    given = {name: as_float64(column, name) for name, column in columns.items() if name != "x"}
    weights = given["weights"].copy() if "weights" in given else np.ones(len(x))
    context = {**known, **own}

    def require(sound: Any, rule: str, *shown: Any) -> None:
        if not sound.all() and (faulty := ~sound & (weights != 0)).any():
            i = int(faulty.argmax())
            values = " and ".join(describe(v[i] if np.ndim(v) else v) for v in shown)
            raise InputError(f"{rule}, but row {first + i} has {values}")

    def before(start: Array) -> Any:
        """The open end of an interval that holds `start`."""
        for atom in point_masses(support, context):
            start = np.where(start == atom, np.nextafter(start, -inf), start)[()]
        return np.ceil(start) - 1 if support.integer else start

    require((weights >= 0) & (weights < inf), "weights must be finite and not negative", weights)
    missing = np.isnan(x).reshape(len(x), -1).any(axis=1)
    require(~missing, "x must not be NaN or masked (drop the row, or give it weight 0)", x)
    exact, high = np.ones(len(x), bool), given["upper"].copy() if "upper" in given else x
    low = x
    if not support.rank:
        low = before(x)
        if (flags := given.get("censored")) is not None:
            require((flags == 0) | (flags == 1), "censored must be True or False", flags)
            above = flags == 1
            low, high = x if low is x else np.where(above, x, low), np.where(above, inf, high)
        require(x <= high, "upper must be at least x, and inf if there is no bound", x, high)
        exact = high == x
    with np.errstate(invalid="ignore"):
        require(support.contains(x, context) | ~exact, f"x must be {support.rule}", x)
    window: Any = None
    if WINDOW[0] in given:
        start, stop = (given[name].copy()[()] for name in WINDOW)
        require(np.broadcast_to(start <= stop, len(x)), "truncated must be in order", start, stop)
        require((start <= x) & (x <= stop) | ~exact, "x must lie within `truncated`", x)
        window = (before(start), np.floor(stop) if support.integer else stop)
        require(np.broadcast_to(window[0] < window[1], len(x)), "truncated must have width", start)
    if not exact.all():
        lower, upper = support_ends(definition, context)
        ends = (np.floor(low), np.floor(high)) if support.integer else (low, high)
        if window is not None:
            ends = np.maximum(ends[0], window[0]), np.minimum(ends[1], window[1])
        held = exact | (np.maximum(ends[0], lower) < np.minimum(ends[1], upper))
        for atom in point_masses(support, context):
            held |= (ends[0] < atom) & (atom <= ends[1])
        within = " within `truncated`" * (window is not None)
        require(held, f"an interval must hold a value{within} that is {support.rule}", x, high)
        low, high = low if ends[0] is low else np.where(exact, low, ends[0]), ends[1]
    if isinstance(support, Circle):
        for a, b in ((low, high), window or (low, high)):
            # The slack lets an arc of one turn be rounded.
            short = np.broadcast_to(b - a <= tau * (1 + 1e-12), len(x))
            require(short, "an interval of angles must be at most one turn", a, b)
    rows = Rows(exact, low, high, weights, window, own)
    return rows if weights.all() else rows[weights > 0]
