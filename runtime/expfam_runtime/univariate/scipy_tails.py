"""The tails of the distribution in `scipy.stats` that a card names, and a test of them.

SciPy's formulas can cancel in a tail, and overflow or stop early at extreme parameters. Only those
results are compared with the log density, so ordinary ones cost a glance at their extremes.
"""

from typing import Any

import numpy as np

from expfam_runtime.arithmetic.interface import Array, Mask
from expfam_runtime.core.inputs import lowest
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block
from expfam_runtime.univariate.line import Indices, Line, Member

# A special function costs 50 ns or more a point, so blocks this short already repay a thread.
_BLOCK = 16384
#: Of the laws in SciPy 1.17 that a card can name, these sum or integrate their tails, or missed
#: the integral of their own density in the 12th digit. Their results serve only as guesses.
ROUGH = frozenset({
    "dpareto_lognorm", "exponweib", "genhyperbolic", "geninvgauss", "irwinhall", "jf_skew_t",
    "ksone", "kstwo", "kstwobign", "ncf", "norminvgauss", "skewcauchy", "skewnorm",
    "studentized_range", "tukeylambda", "vonmises", "vonmises_line", "yulesimon",
})  # fmt: skip
# A location that is computed, and so rounded, costs a tail its 11th digit from this many scales.
_FARTHEST = 1e4
# With shapes of these sizes, the others keep ten digits of any probability above `_BULK`.
_LEAST_ORDINARY, _GREATEST_ORDINARY, _BULK = 0.1, 30.0, 1e-3
_LEAST_FOR_COUNTS, _GREATEST_FOR_COUNTS = 1e-4, 1e4
# Its search for a quantile may give up, with a warning, beyond this level or this size of a shape.
_LEAST_LEVEL, _GREATEST_SEARCHED = 1e-9, 1e6
_PROBES = 32
_FIRST = np.zeros(1, np.intp)
_TOLERANCE = 1e-10
# Log densities at which a tail is well above underflow, or above the rounding of 1.
_NOT_ZERO, _NOT_ONE = -700.0, -25.0


def named(member: Member) -> tuple[Any, dict[str, Array]]:
    """Return the distribution that the card names, or None, and its arguments."""
    call = member.definition.scipy
    if call is None:
        return None, {}
    from scipy import stats

    arguments = dict(zip(call.keywords, member.evaluate(call.arguments), strict=True))
    return getattr(stats, call.name), arguments


class ScipyTails:
    """SciPy's version of a member with scalar data. Points are flat, each with its batch row."""

    def __init__(self, member: Member, line: Line) -> None:
        from scipy.stats import rv_continuous, rv_discrete

        self._scipy, arguments = named(member)
        self._line, batch = line, member.batch_shape
        self._arguments = {k: np.broadcast_to(v, batch).reshape(-1) for k, v in arguments.items()}
        kinds = type(self._scipy), rv_discrete if line.discrete else rv_continuous
        #: The methods for which the subclass has a formula. The defaults go point by point.
        self.methods = {
            name
            for name in ("cdf", "sf", "ppf")
            if len({getattr(kind, f"_{name}", None) for kind in kinds}) > 1
        }
        shapes = [abs(v) for k, v in self._arguments.items() if k not in ("loc", "scale")]
        sizes = np.array([np.ones(len(line)), *shapes])
        sizes[(sizes == 0) | (sizes == np.inf)] = 1
        least, greatest = sizes.min(axis=0), sizes.max(axis=0)
        limit = _GREATEST_FOR_COUNTS if line.discrete else _GREATEST_ORDINARY
        floor = _LEAST_FOR_COUNTS if line.discrete else _LEAST_ORDINARY
        self._extreme = (least < floor) | (greatest > limit)
        tested, loc = self._scipy.name not in ROUGH, self._arguments.get("loc", np.zeros(1))
        if np.any(loc) and not any(np.array_equal(loc, value) for value in line.parameters):
            self._extreme |= abs(loc) / _FARTHEST > self._arguments.get("scale", 1)
        self._extreme |= not tested
        self._searchable = (least >= floor) & (greatest < _GREATEST_SEARCHED)
        self._standard = self._standardised() if self._searchable.all() else None
        #: Whether it is one member, whose results in the bulk need no test.
        self._sound = len(line) == 1 and not self._extreme[0]
        if len(line) == 1 and tested & self._extreme[0] & self._searchable[0] & (not line.discrete):
            self._sound = self._passes_probes()
            self._extreme[0] = not self._sound

    @np.errstate(all="ignore")
    def _standardised(self) -> tuple[list[Array], Array, Array] | None:
        """The shapes, location and scale, if SciPy's checks of them can be spared on each call."""
        shapes, loc, scale = self._scipy._parse_args(**self._arguments)
        valid = self._scipy._argcheck(*shapes) & (scale > 0) & np.isfinite(loc + scale)
        loc, scale = (np.broadcast_to(value, len(self._line)) for value in (loc, scale))
        return (list(shapes), loc, scale) if np.all(valid) else None

    def _passes_probes(self) -> bool:
        """Whether both tails and the quantiles are right at points all over the bulk."""
        rows, levels = np.zeros(_PROBES, np.intp), 1 / (1 + _BULK ** np.linspace(-1, 1, _PROBES))
        x, line = self.quantile(rows, levels), self._line
        if len(self.methods) < 3 or not ((x > line.lower) & (x < line.upper)).all():
            return False
        for upper, wanted in (False, levels), (True, 1 - levels):
            tails = self.tail(rows, x, upper)
            if (
                not (abs(tails / wanted - 1) < _TOLERANCE / 10).all()
                or self._wrong(rows, x, tails, upper).any()
            ):
                return False
        return True

    @np.errstate(all="ignore")
    def _direct(self, method: str, rows: Indices, values: Array) -> Any:
        """SciPy's own formula, without the 40 us of its checks; None if those may matter."""
        if self._standard is None or method not in self.methods or not len(values):
            return None
        shapes, loc, scale = self._standard
        if len(self._line) > 1:
            shapes, loc, scale = [shape[rows] for shape in shapes], loc[rows], scale[rows]
        formula = getattr(self._scipy, f"_{method}")
        if method == "ppf":
            return formula(values, *shapes) * scale + loc if lowest(values) > 0 else None
        points, (low, high) = (values - loc) / scale, self._scipy._get_support(*shapes)
        inside = (points >= low if self._line.discrete else points > low) & (points < high)
        return formula(points, *shapes) if inside.all() else None

    def of_one(self, method: str, value: float) -> Any:
        """A single member's result at one number, if that is in the bulk; or else None."""
        line = self._line
        if not self._sound or (method == "ppf" and not abs(value - 0.5) < 0.5 - _BULK):
            return None
        if line.discrete and method != "ppf":
            if not abs(value) < _GREATEST_FOR_COUNTS:
                return None
            value //= 1
        try:
            found = self._direct(method, _FIRST, np.array([value]))
        except (ArithmeticError, RecursionError):
            return None
        if found is None:
            return None
        result = found.flat[0]
        if line.discrete and method == "ppf":  # A level beside a step needs the general route.
            steps = np.array([max(result - 1, line.lower[0]), result])
            pair = self._direct("cdf", _FIRST, steps) if result < _GREATEST_FOR_COUNTS else None
            if pair is None:
                return None
            before = pair[0] * (steps[0] < result)
            return result if before + _TOLERANCE < value < pair[1] - _TOLERANCE else None
        sound = abs(result) < np.inf if method == "ppf" else abs(result - 0.5) < 0.5 - _BULK
        return result if sound else None

    @np.errstate(all="ignore")
    def _call(self, method: str, rows: Indices, values: Array) -> Array:
        def work(block: slice) -> Any:
            try:
                if (found := self._direct(method, rows[block], values[block])) is not None:
                    return found
                given = {k: self._line.pick(v, rows[block]) for k, v in self._arguments.items()}
                return getattr(self._scipy, method)(values[block], **given)
            except (ArithmeticError, RecursionError):  # as some formulas fail far out
                return values[block] * np.nan

        return np.concatenate(map_blocks(work, len(values), _BLOCK), dtype=np.float64)

    def tail(self, rows: Indices, x: Array, upper: bool) -> Array:
        """SciPy's cdf or sf, unchecked."""
        return self._call("sf" if upper else "cdf", rows, x)

    def quantile(self, rows: Indices, q: Array) -> Array:
        """SciPy's ppf, unchecked; NaN where it is not asked."""
        asked = self._line.pick(self._searchable, rows) & (np.minimum(q, 1 - q) > _LEAST_LEVEL)
        return self._call("ppf", rows, np.where(asked & ("ppf" in self.methods), q, np.nan))

    def doubtful(self, rows: Indices, x: Array, levels: Array) -> Mask:
        """Which probabilities lie in a tail, or belong to an extreme member or a great count."""
        ordinary = abs(x) < (_GREATEST_FOR_COUNTS if self._line.discrete else np.inf)
        ordinary &= abs(levels - 0.5) < 0.5 - _BULK
        return np.asarray(~ordinary | self._line.pick(self._extreme, rows))

    def failures(self, rows: Indices, x: Array, tails: Array, upper: bool) -> Indices:
        """The places of the wrong ones among SciPy's tails at points inside the support."""

        def wrong(at: Indices) -> Indices:
            def work(block: slice) -> Mask:
                return self._wrong(rows[at[block]], x[at[block]], tails[at[block]], upper)

            return at[np.concatenate(map_blocks(work, len(at), rows_per_block(8)))]

        places = np.flatnonzero(self.doubtful(rows, x, tails))
        if len(self._line) == 1 and len(places) > 2 * _PROBES:
            # A formula that fails in the bulk of one member fails all over it.
            bulk = abs(tails[places] - 0.5) < 0.5 - _BULK
            if bulk.any() and not wrong(places[bulk][:: bulk.sum() // _PROBES + 1]).size:
                places = places[~bulk]
        return wrong(places) if places.size else places

    @np.errstate(all="ignore")
    def _wrong(self, rows: Indices, x: Array, tails: Array, upper: bool) -> Mask:
        """Which tails are no probabilities, or do not change over a short step by its mass."""
        line, smaller, unit = self._line, np.minimum(tails, 1 - tails), float(self._line.discrete)
        log_p = line.log_density(rows, x, np.zeros(1), as_mass=True)
        room = np.minimum(x - line.lower[rows], line.upper[rows] - x)
        step = (
            np.fmin(np.where(smaller > 0, np.exp(np.log(smaller) - log_p), abs(x) / 64), room) / 16
        )
        beside = x + np.nan_to_num(np.maximum(np.floor(step), 1) if unit else step, posinf=0)
        step = beside - x
        # Gauss's rule of three nodes, for an integral or a sum. Where the density changes by a
        # tenth, it errs by 1e-12 of the mass.
        grain = np.nan_to_num((unit / step) ** 2, posinf=1)
        spread, weight = (
            np.sqrt(np.maximum(3 - 7 * grain, 0) / 20),
            (1 - grain) / (3.6 - 8.4 * grain),
        )
        offsets = (step + unit) / 2 + step * spread * np.array([[-1], [0], [1]])
        nodes = line.log_density(rows, x, offsets, _TOLERANCE * step, as_mass=True)
        left, middle, right = np.exp(nodes + np.log(step))
        mass = middle + weight * (left - 2 * middle + right)
        change = (self.tail(rows, beside, upper) - tails) * (-1 if upper else 1)
        allowed = _TOLERANCE * (mass + smaller / 1000) + 8 * np.spacing(tails) + 1e-315
        wrong: Mask = ~(abs(change - mass) <= allowed) | (smaller < 0)
        # At 0 or 1 the density must be negligible, and rise towards the rest of the mass.
        dense = log_p + np.log1p(abs(x)) > np.where(tails == 0, _NOT_ZERO, _NOT_ONE)
        rise = (nodes[-1] - nodes[0]) * np.where(tails == upper, 1, -1)
        wrong |= (smaller == 0) & ((dense & (not unit)) | (rise < 0))
        # A tail that dwarfs the mass beside it, so near an end, may be mere rounding.
        wrong |= (tails < 1 - _BULK) & (mass < 1e-6 * smaller)
        if "scale" in self._arguments:  # so (x - loc)/scale was rounded
            distance = abs(x - line.pick(self._arguments.get("loc", np.zeros(len(line))), rows))
            wrong |= 4 * np.spacing(distance) * np.exp(log_p) > _TOLERANCE * tails + 1e-320
        return wrong
