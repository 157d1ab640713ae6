"""The distribution functions of a batch with scalar data, by the quickest route that is right."""

from collections.abc import Callable
from math import tau
from typing import Any

import numpy as np

from expfam_runtime.arithmetic.interface import Array, Mask, Shape
from expfam_runtime.core.domains import Circle
from expfam_runtime.core.formula import Formula
from expfam_runtime.core.inputs import extremes
from expfam_runtime.errors import ConvergenceError, InputError
from expfam_runtime.solvers.crossing import crossing, on_steps
from expfam_runtime.univariate.angles import centred, circular_mean
from expfam_runtime.univariate.atoms import Split, split_of
from expfam_runtime.univariate.line import Indices, Line, Member
from expfam_runtime.univariate.scipy_tails import ROUGH, ScipyTails
from expfam_runtime.univariate.table import Tables

# From this many points, it pays to see whether a list of the whole numbers would be shorter.
_MANY = 64
# A quantile is accepted if it is right to this, both in x and in the level.
_TOLERANCE = 2e-11
# A guess that misses that has mostly kept half its digits, and so spares the search most steps.
_NEARLY = 1e-8


def tails_of(member: Member) -> "Tails":
    """The member's distribution functions, which it keeps."""
    found: Tails | None = vars(member).get("_tails")
    if found is None:
        law, line, batch = member.definition, Line.of(member), member.batch_shape
        if isinstance(law.support, Circle):
            found = Tails(line, batch, centre=circular_mean(member))
        else:
            useful = law.scipy and (law.scipy.name not in ROUGH or member._law.tails)
            known = useful and not law.support.rank and member._is_portable
            scipy = ScipyTails(member, line) if known else None
            found = Tails(line, batch, member._law.tails, scipy, split=split_of(member))
        vars(member)["_tails"] = found
    return found


class Tails:
    """Both tails and their inverses. `upper` picks P(X > x) in place of P(X <= x).

    Angles lie on the turn about `centre`, and each further turn adds 1 to P(X <= x).
    """

    def __init__(
        self,
        line: Line,
        batch: Shape,
        closed: tuple[Formula[...], Formula[...]] | None = None,
        scipy: ScipyTails | None = None,
        centre: Array | None = None,
        split: Split | None = None,
    ) -> None:
        #: The row of `line` for each entry of the batch.
        self.rows = np.arange(len(line)).reshape(batch)
        self.centre = None if centre is None else np.broadcast_to(centre, batch).reshape(-1)
        #: The densities; for angles, those of x - centre.
        self.line = line if self.centre is None else centred(line, self.centre)
        self.has_atoms = split is not None
        self._closed, self._scipy, self._tables = closed, scipy, split or Tables(self.line)

    def probability(self, x: Array, upper: bool = False, rows: Indices | None = None) -> Array:
        """The tail at points that broadcast with the batch, or with some of its `rows`."""
        if (found := self._of_one("sf" if upper else "cdf", x, rows)) is not None:
            return found  # type: ignore[no-any-return]
        rows, x, shape = self._flat(rows, x)
        if self.centre is None:
            return self._tail(rows, x, upper).reshape(shape)[()]
        offset = x - self.centre[rows]
        turns = np.where(np.isfinite(offset), np.rint(offset / tau), 0)
        tail = self._tail(rows, offset - tau * turns, upper)
        return (tail - turns if upper else tail + turns).reshape(shape)[()]

    def quantile(self, q: Array, upper: bool = False, rows: Indices | None = None) -> Array:
        """The least x whose tail reaches q: the support's ends at 0 and 1, and NaN outside."""
        if (found := self._of_one("ppf", 1 - q if upper else q, rows)) is not None:
            return found  # type: ignore[no-any-return]
        rows, q, shape = self._flat(rows, q)
        if len(q) and self.centre is None and (span := extremes(q))[0] > 0 and span[1] < 1:
            return self._quantile(rows, q, upper).reshape(shape)[()]
        x = np.where(q == upper, self.line.lower[rows], np.nan)
        x = np.where(q == (not upper), self.line.upper[rows], x)
        if (inner := (q > 0) & (q < 1)).any():
            x[inner] = self._quantile(rows[inner], q[inner], upper)
        return (x if self.centre is None else x + self.centre[rows]).reshape(shape)[()]

    def draw(self, generator: np.random.Generator, shape: Shape) -> Array:
        """Draws by inversion, in a shape that ends in the batch's."""
        rows, u, _ = self._flat(None, generator.random(shape))
        x = self._tables.quantile(rows, u, 1 - u, exact=False)
        return (x if self.centre is None else x + self.centre[rows]).reshape(shape)

    def _of_one(self, method: str, value: Array, rows: Indices | None) -> Any:
        """The result for one member at one ordinary number, without any arrays; or else None."""
        if value.ndim or self.rows.ndim or rows is not None or self.has_atoms:
            return None
        if self._closed is not None and method != "ppf":
            line = self.line
            x = np.floor(value) if line.discrete else value[()]
            if not line.lower[0] < x < line.upper[0]:
                return None
            return self._closed[method == "sf"].accurate(x, *line.parameters_of(self.rows))[0]
        return None if self._scipy is None else self._scipy.of_one(method, float(value))

    def _flat(self, rows: Indices | None, values: Array) -> tuple[Indices, Array, Shape]:
        try:
            rows, values = np.broadcast_arrays(self.rows if rows is None else rows, values)
        except ValueError:
            raise InputError(
                f"the argument has the shape {values.shape}, which does not broadcast with the "
                f"member's batch shape {self.rows.shape}"
            ) from None
        return rows.reshape(-1), values.reshape(-1), values.shape

    def _tail(self, rows: Indices, x: Array, upper: bool, checked: bool = True) -> Array:
        line = self.line
        x = np.floor(x) if line.discrete else x
        if (counts := self._counts(x, lambda span: span)) is not None:
            listed = self._tail(rows[: len(counts)], counts, upper, checked)
            return np.asarray(listed[(x - counts[0]).astype(np.intp)])
        least, past = line.pick(line.lower, rows), x >= line.pick(line.upper, rows)
        inside = (
            (x >= least if line.discrete or self.has_atoms else x > least) & (x > -np.inf) & ~past
        )
        if len(x) and inside.all():
            return self._inside(rows, x, upper, checked)
        tails = np.where(np.isnan(x), np.nan, past != upper)
        if inside.any():
            tails[inside] = self._inside(rows[inside], x[inside], upper, checked)
        return tails

    def _inside(self, rows: Indices, x: Array, upper: bool, checked: bool) -> Array:
        def from_table(at: Any) -> Array:
            return self._tables.tail(rows[at], x[at], upper)

        if self._closed is not None:
            return self._closed[upper].accurate(x, *self.line.parameters_of(rows))[0]
        if self._scipy is None or ("sf" if upper else "cdf") not in self._scipy.methods:
            return from_table(slice(None))
        tails = self._scipy.tail(rows, x, upper)
        if checked:
            _replace(tails, self._scipy.failures(rows, x, tails, upper), from_table)
        return tails

    def _counts(self, values: Array, to_span: Callable[[Array], Array]) -> Array | None:
        """The whole numbers that one member's queries span, if they are far fewer."""
        if not (self.line.discrete and len(self.line) == 1 and len(values) >= _MANY):
            return None
        first, last = map(float, to_span(np.array(extremes(values))))
        few = first > -(2**52) and last < 2**52 and last - first < len(values) / 2
        return np.arange(first, last + 1) if few else None

    def _quantile(self, rows: Indices, q: Array, upper: bool) -> Array:
        sign, scipy = -1 if upper else 1, self._scipy
        below, above = (1 - q, q) if upper else (q, 1 - q)
        counts = None
        if self.line.discrete and len(self.line) == 1 and len(q) >= _MANY:
            span = np.full(2, np.nan)
            if scipy is not None:
                # SciPy's own quantiles will do for the span, if the tails bear them out.
                ends = np.array(extremes(below))
                span = scipy.quantile(rows[:2], ends) + np.array([-1, 1])
                if (counts := self._counts(q, lambda _: span)) is not None:
                    checked = bool(scipy.doubtful(rows[:2], span, ends).any())
                    levels = sign * self._tail(rows[: len(counts)], counts, upper, checked)
                    at = levels.searchsorted(sign * q)
                    if at.min() > 0 and at.max() < len(counts):
                        return counts[at]
            if not span[1] - span[0] > len(q):
                counts = self._counts(q, lambda ends: self._quantile(rows[:2], ends[::sign], upper))
        if counts is not None:
            levels = sign * self._tail(rows[: len(counts)], counts, upper)
            return counts.take(levels.searchsorted(sign * q), mode="clip")
        x, unsure = np.full(len(q), np.nan), np.ones(len(q), bool)
        if scipy is not None:
            x = scipy.quantile(rows, below)
            unsure = scipy.doubtful(rows, x, below)
            if self.line.discrete:
                # A tail needs no check to be compared with a level in the bulk, where it is sound.
                for checked, chosen in ((False, ~unsure), (True, unsure & np.isfinite(x))):
                    if (at := np.flatnonzero(chosen)).size:
                        pairs = np.tile(rows[at], 2), np.concatenate([x[at] - 1, x[at]])
                        before, here = sign * self._tail(*pairs, upper, checked).reshape(2, -1)
                        unsure[at] = ~((before < sign * q[at]) & (sign * q[at] <= here))
            if not unsure.any():
                return x
        doubted = np.flatnonzero(unsure)
        if self._closed is not None or (scipy is not None and scipy.methods >= {"cdf", "sf"}):
            for side, level, chosen in ((False, below, below <= 0.5), (True, above, below > 0.5)):
                if (at := np.flatnonzero(unsure & chosen)).size:
                    x[at], unsure[at] = self._solve(rows[at], level[at], side, x[at])
        at = np.flatnonzero(unsure)
        _replace(x, at, lambda at: self._tables.quantile(rows[at], below[at], above[at]))
        if self.line.discrete:
            rows, levels = rows[doubted], sign * q[doubted]
            x[doubted] = on_steps(lambda k: sign * self._tail(rows, k, upper), x[doubted], levels)
        return x

    @np.errstate(all="ignore")
    def _solve(self, rows: Indices, level: Array, upper: bool, x: Array) -> tuple[Array, Mask]:
        """Mend guesses by the closed form or SciPy's tail, and say which of the latter failed."""
        line = self.line

        def excess(x: Array, at: Any) -> Array:
            tail = self._tail(rows[at], x, upper, checked=False)
            return np.asarray(np.log(tail / level[at]) * (-1 if upper else 1))

        step = (1, 0) if line.discrete else (_TOLERANCE * abs(x),) * 2
        left, right = excess(x - step[0], slice(None)), excess(x + step[1], slice(None))
        right_level = line.discrete | (abs(left + right) < _TOLERANCE)
        at = np.flatnonzero(~((left < 0) & (right >= 0) & right_level))
        low, high = line.lower[rows[at]], line.upper[rows[at]]
        if at.size and not line.discrete:
            below, above = (x[at] + side * _NEARLY * abs(x[at]) for side in (-1, 1))
            low = np.where((below > low) & (excess(below, at) < 0), below, low)
            high = np.where((above < high) & (excess(above, at) >= 0), above, high)
        x[at] = crossing(lambda x, i: excess(x, at[i]), low, high, line.discrete)
        if self._closed is not None or self._scipy is None:
            return x, np.zeros(len(x), bool)
        # A search also ends at a jump, which a sound tail does not have.
        failed = ~((x >= line.lower[rows]) & (x < line.upper[rows]) & np.isfinite(x))
        failed |= (x == line.lower[rows]) & (not line.discrete)
        if (at := np.flatnonzero(~failed)).size:
            tails = self._scipy.tail(rows[at], x[at], upper)
            failed[at[self._scipy.failures(rows[at], x[at], tails, upper)]] = True
            failed[at] |= (abs(tails / level[at] - 1) > 1e-3) & (not line.discrete)
        return x, failed


def _replace(values: Array, at: Indices, compute: Callable[[Indices], Array]) -> None:
    try:
        values[at] = compute(at) if at.size else 0
    except ConvergenceError:
        # No table can be laid, as the mass lies outside the floats or within one of them.
        if np.isnan(values[at]).any():
            raise
