"""Pictures that show a bad fit: fitted members over what the rows show with no family."""

from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.domains import point_masses
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.extras import require
from expfam_runtime.inference.empirical import bin_count, bin_edges, empirical
from expfam_runtime.inference.goodness import curve_of, log_masses, on_one_turn
from expfam_runtime.inference.search import Found
from expfam_runtime.inference.tables import name_of
from expfam_runtime.univariate.masses import support_ends

_TITLES = {
    "density": "Density",
    "survival": "Survival",
    "cdf": "Distribution function",
    "qq": "Q-Q",
    "pp": "P-P",
}
_NODES = 400
# More marks than this hide each other, and make a vector file slow to open.
_MOST_MARKS = 2000
# Up to this many whole numbers get a bar each.
_MOST_BARS = 80
_DATA = {"color": "0.25", "linewidth": 1.2, "zorder": 1.5}
_MARKS = {"marker": "o", "markersize": 3.5, "linestyle": "", "alpha": 0.75}


def draw(fits: Sequence[Found], kind: str | None, ax: Any) -> Any:
    """Draw one kind of picture and return its axes, or the usual ones and return their figure."""
    if not fits:
        raise InputError("there is no estimate to draw")
    if fits[0].member.event_shape:
        raise ArgumentError("these plots need scalar data; for two dimensions, use `expfam.plot`")
    if kind is not None and kind not in _TITLES:
        raise InputError(f"kind must be one of {', '.join(map(repr, _TITLES))}, not {kind!r}")
    by_row = any(found.likelihood.data.own for found in fits)
    if by_row and kind not in (None, "pp"):
        raise InputError('each row has a member of its own, so the only common picture is "pp"')
    picture, census = _Picture(fits, by_row), fits[0].likelihood.data.census
    first = "survival" if census.right and not census.between else "density"
    kinds = [kind] if kind else ["pp"] if by_row else [first, "cdf", "qq", "pp"]
    if ax is not None:
        axes, kinds = [ax], kinds[:1]
    else:
        pyplot = require("matplotlib.pyplot", "plot", "a plot")
        side, size = (2, (9, 7)) if len(kinds) > 1 else (1, None)
        axes = pyplot.subplots(side, side, figsize=size, layout="constrained", squeeze=False)[
            1
        ].flat
    for name, panel in zip(kinds, axes, strict=True):
        getattr(picture, name)(panel)
        panel.set_title(_TITLES[name])
        panel.legend(fontsize="small")
    return panel if kind or ax is not None else panel.figure


def literal(text: object) -> str:
    """Text that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


class _Picture:
    """Some fits to the same rows. Truncated ones are conditioned on the widest window."""

    def __init__(self, fits: Sequence[Found], by_row: bool) -> None:
        self._fits, self._by_row = fits, by_row
        data = self._data = fits[0].likelihood.data
        self._label, self._discrete = literal(data.label), data.family.definition.support.integer
        if by_row:
            return
        rows = self._rows = on_one_turn(fits[0], data.rows())
        start, stop = rows.window or (-inf, inf)
        self._window = np.min(start), np.max(stop)
        low, high, self._masses = empirical(rows)
        lower, upper = support_ends(data.family.definition, data.known)
        self._low, self._high = np.maximum(low, np.minimum(lower, high)), np.minimum(high, upper)
        self._levels = np.cumsum(self._masses)
        self._atoms = point_masses(data.family.definition.support, data.known)
        self._on_atom = np.isin(self._high, self._atoms) & (self._low == self._high)
        ends = np.r_[
            rows.low[~rows.exact] + self._discrete,
            rows.high,
            self._low + self._discrete * (low < high),
        ]
        ends = ends[np.isfinite(ends)]
        margin = 0 if self._discrete else np.ptp(ends) / 25 or 1
        first = max(ends.min() - margin, lower, self._window[0])
        self._span = first, min(ends.max() + margin, upper, self._window[1])
        grid = np.r_[np.linspace(*self._span, _NODES), np.quantile(ends, np.linspace(0, 1, _NODES))]
        self._grid = np.unique((np.rint(grid) if self._discrete else grid).clip(*self._span))

    def _each(self) -> list[tuple[Found, dict[str, Any]]]:
        return [(found, {"label": literal(name_of(found.likelihood.data))}) for found in self._fits]

    def _log_window(self, found: Found) -> Any:
        return log_masses(found, None, *np.reshape(self._window, (2, 1)))[0]

    def _tail(self, found: Found, x: Array, upper: bool = False) -> Array:
        start, stop = self._window
        ends = (np.maximum(x, start), stop) if upper else (start, np.minimum(x, stop))
        return np.asarray(np.exp(log_masses(found, None, *ends) - self._log_window(found)))

    def density(self, ax: Any) -> None:
        low, high, masses = self._low, self._high, self._masses
        held = np.isfinite(high - low) & (masses > 0) & ~self._on_atom
        low, high, masses, (first, last) = low[held], high[held], masses[held], self._span
        middles = (low + high + self._discrete * (low < high)) / 2
        if not self._data.census.exact and len(low) <= _MOST_BARS:
            edges = np.unique([low, high]) + self._discrete / 2
        elif not len(low) or (self._discrete and last - first < _MOST_BARS):
            edges = np.arange(first - 0.5, last + 1) if len(low) else low
        else:
            edges = bin_edges(
                middles, first, last, bin_count(middles, masses, last - first), self._discrete
            )
        tallest = 0.0
        if len(edges) > 1:
            heights = np.histogram(middles, edges, weights=masses)[0] / np.diff(edges)
            look = {"color": "0.82", "edgecolor": "white", "linewidth": 0.5, "label": "data"}
            seen = heights > 0
            ax.bar(edges[:-1][seen], heights[seen], np.diff(edges)[seen], align="edge", **look)
            tallest = heights.max()
        marked = self._discrete and last - first < _MOST_BARS
        top, grid = tallest, np.setdiff1d(self._grid, self._atoms)
        for found, style in self._each():
            curve = np.exp(found.member.logpdf(grid) - self._log_window(found))
            ax.plot(grid, curve, **style, **({"marker": "o", "markersize": 3} if marked else {}))
            top = max(top, curve[np.isfinite(curve)].max(initial=0))
        for atom in self._atoms:  # A mass is not on the scale of a density.
            share = self._masses[self._on_atom & (self._high == atom)].sum()
            ax.axvline(atom, linestyle=":", label=f"{share:.0%} of the data at {atom:g}", **_DATA)
        # The neighbourhood of a pole would flatten everything else.
        ax.set_ylim(0, 1.1 * (min(top, 2 * tallest) or top or 1))
        ax.set(xlabel=self._label, ylabel="probability" if self._discrete else "density")

    def cdf(self, ax: Any, upper: bool = False) -> None:
        census, rows = self._data.census, self._rows
        name = "Turnbull" if census.left or census.between else "Kaplan-Meier"
        name = "data" if census.exact == self._data.weight and not upper else name
        at = _thinned(len(self._masses))
        x = np.column_stack([self._low[at], self._high[at]]).ravel()
        y = np.column_stack([np.r_[0, self._levels[at][:-1]], self._levels[at]]).ravel()
        x, y = np.r_[self._span[0], x], np.r_[0, y]
        x, y = x[np.isfinite(x)], (1 - y if upper else y)[np.isfinite(x)]
        ax.plot(x, y, label=name, **_DATA)
        if upper and census.right:
            times = np.unique(rows.low[~rows.exact & (rows.high >= self._window[1])])
            times = times[_thinned(len(times))]
            ax.plot(times, np.interp(times, x, y), "|", color=_DATA["color"], label="censored")
        for found, style in self._each():
            steps = "steps-post" if self._discrete else "default"
            ax.plot(self._grid, self._tail(found, self._grid, upper), drawstyle=steps, **style)
        ax.set(xlabel=self._label, ylabel="share above" if upper else "share at or below")
        ax.set_ylim(-0.02, 1.02)

    def survival(self, ax: Any) -> None:
        self.cdf(ax, upper=True)

    def _marks(self, halfway: bool) -> tuple[Array, Array]:
        """Points, and the level of the data there: for a point of mass, `halfway` up its jump."""
        is_point = self._low == self._high
        levels = self._levels - self._masses / 2 * (is_point & ~self._on_atom & halfway)
        at = np.flatnonzero(
            np.isfinite(self._high) & (self._masses > 0) & (is_point | (levels < 1 - 1e-9))
        )
        at = at[_thinned(len(at))]
        return self._high[at], levels[at]

    def qq(self, ax: Any) -> None:
        x, levels = self._marks(halfway=True)
        for found, style in self._each():
            member, (start, stop) = found.member, self._window
            mass = np.exp(self._log_window(found))
            below, above = member.cdf(start) + levels * mass, member.sf(stop) + (1 - levels) * mass
            below -= (turns := np.floor(below) * (below > 1) + np.floor(below) * (below < 0))
            quantiles = np.where(below < 0.5, member.ppf(below), member.isf(above + turns))
            ax.plot(quantiles + 2 * np.pi * turns, x, **style, **_MARKS)
        if len(x):
            ax.plot([x[0], x[-1]], [x[0], x[-1]], **_DATA)
        ax.set(xlabel="fitted quantile", ylabel=self._label)

    def pp(self, ax: Any) -> None:
        for found, style in self._each():
            if self._by_row:
                u = np.linspace(0, 1, _NODES)
                ax.plot(u, curve_of(found, found.likelihood.data.rows()).at(u), **style)
            else:
                x, levels = self._marks(halfway=not self._discrete)
                ax.plot(self._tail(found, x), levels, **style, **_MARKS)
        ax.plot([0, 1], [0, 1], **_DATA)
        ax.set(xlabel="fitted probability", ylabel="observed share")


def _thinned(count: int) -> Any:
    """Indices of evenly spaced items, and of all those near either end, where a fit goes wrong."""
    if count <= _MOST_MARKS:
        return np.arange(count)
    ends = np.arange(_MOST_MARKS // 10)
    return np.unique(
        np.r_[ends, np.linspace(0, count - 1, _MOST_MARKS).astype(int), count - 1 - ends]
    )
