"""Integrals over the whole natural space of a family, which normalise its priors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array, Rung, Value
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.compiler.kernel import compiling
from expfam_runtime.core.definition import Definition
from expfam_runtime.errors import ConvergenceError, InputError
from expfam_runtime.information.batches import Batch, Extras, at_points, form_of, with_options
from expfam_runtime.information.charts import NaturalChart, SourceChart
from expfam_runtime.information.cubature import log_integral, peak_of
from expfam_runtime.information.points import Point
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block
from expfam_runtime.precision.schedule import HIGH, arithmetic

# The absolute error of the log integrand, which is the relative error of the integral.
_FLOOR = 1e-9
# Far enough out for a tail to show its law, and near enough for floats to hold exp(u).
_RADII = np.array([4.0, 16.0, 64.0])
# A search that has no start is running away once a parameter is within exp(-this) of a bound.
_RUNAWAY = 60.0
# Each step of that search takes size**2 values, each with a determinant of this size.
_MOST_COORDINATES = 50


def log_total(
    title: str,
    definition: Definition,
    fixed: Mapping[str, Any],
    shapes: Sequence[Shape],
    dimension: int | None,
    density: Callable[..., Value] | None = None,
    extras: Extras = (),
    mode: Any = None,
    flat: bool = True,
) -> Value:
    """The log of the integral of exp(density(point, *extras)) over theta, as a number of Arb.

    With no `density` it is the Fisher volume. Each fixed parameter has a single value, `shapes`
    are those of theta's blocks, and `title` names the prior in errors. A density that is not `flat`
    is log-concave, and is largest at the member `mode`, if anywhere.
    """
    form = form_of(definition, (), only_fixed=True)
    family = Batch(form, [np.asarray(fixed[name], float) for name in form.ranks])
    natural, source = (
        NaturalChart.of(definition, fixed, shapes),
        SourceChart.of(definition, dimension),
    )
    # The chart through the source parameters would need the moments of t, which are then slow.
    quickest = natural.exact and definition.integral is definition.F
    charts: list[Any] = [natural] if source is None or quickest else [source]
    # Mass on an edge of theta's domain may lie along a thin ridge in the source parameters.
    if not flat and natural.exact and charts != [natural] and len(natural.ends) > 1:
        charts.append(natural)
    integrands = [_Integrand(chart, family, density, extras) for chart in charts]
    starts = [np.zeros(len(natural.ends)) if mode is None else c.position(mode) for c in charts]
    improper = InputError(f"{title} is improper: its integral over the family is infinite")
    if flat and integrands[0].about(starts[0]).spreads():
        raise improper
    # Where theta is free, a log-concave density with no mode goes on for ever.
    modeless = not flat and mode is None and definition.natural_domain is None
    if modeless or not np.isfinite(starts[0]).all():
        raise improper
    try:
        if len(natural.ends) > _MOST_COORDINATES:
            raise ConvergenceError(f"{len(natural.ends)} dimensions are too many to integrate over")
        for integrand, start in zip(integrands, starts, strict=True):
            bounded = integrand.chart.logarithmic(definition) & (mode is None)
            peak = peak_of(integrand.about(start).logs, start, np.where(bounded, _RUNAWAY, np.inf))
            if peak is None and mode is None:
                raise improper
            if peak is not None:
                own, last = integrand.near(*peak), integrand is integrands[-1]
                if not np.isnan(rest := log_integral(own.logs, own.masses, *peak, patient=last)):
                    with arithmetic(HIGH):
                        return own.reference + rest
        raise ConvergenceError("its peak was not found")
    except ConvergenceError as cause:
        raise ConvergenceError(f"{title} cannot be normalised: {cause}") from None


def _log_integrand(
    chart: Any,
    density: Callable[..., Value] | None,
    family: Point,
    centre: Value,
    offset: Value,
    reference: Value,
    *extras: Value,
) -> Value:
    point, measure = chart.point(family, centre + offset, density is None)
    return (measure if density is None else density(point, *extras) + measure) - reference


def _mass(formula: Callable[..., Value], family: Point, shift: Value, *values: Value) -> Value:
    return family.xp.exp(formula(family, *values) + shift)


@dataclass(frozen=True)
class _Integrand:
    """A density over a chart. Divided by its value at a `centre`, it fits in floats."""

    chart: SourceChart | NaturalChart
    family: Batch
    density: Callable[..., Value] | None
    extras: Extras
    centre: Any = None
    reference: Value = 0.0
    plain: bool = False

    @property
    def _formula(self) -> Callable[..., Value]:
        return with_options(_log_integrand, self.chart, self.density)

    def _within(self, xp: Rung, function: Callable[..., Value], own: Extras) -> Value:
        family = self.family.form.point(xp, [*map(xp.number, self.family.arrays)])
        return function(family, *(xp.number(value) for value, _ in (*own, *self.extras)))

    def about(self, centre: Array) -> Self:
        """The same, relative to another centre."""
        with arithmetic(HIGH) as xp:
            value = xp.exact(
                self._within(xp, self._formula, [(centre, 1), (0 * centre, 1), (0, 0)])
            )
            value = value if np.isfinite(xp.midpoint(value)) else xp.number(0)
        return replace(self, centre=centre, reference=value)

    def near(self, centre: Array, frame: Array) -> Self:
        """The same about its peak, on plain floats if it needs many nodes and they are enough."""
        own = self.about(centre)
        if self._is_summed or len(centre) <= 2:
            return own
        offsets = np.random.default_rng(0).normal(size=(32, len(centre))) @ frame
        errors = abs(own._rough(centre, offsets) - own.logs(centre, offsets))
        return replace(own, plain=bool(errors.max() < _FLOOR))

    @property
    def _is_summed(self) -> bool:
        """Whether F is a sum. Far out that may be too long for any precision, so it gets floats."""
        definition = self.family.form.definition
        return definition.integral is definition.F

    def _rough(self, centre: Array, offsets: Array) -> Array:
        def work(rows: slice) -> Array:
            own = [(centre, 1), (offsets[rows], 1), (self.reference, 0)]
            with np.errstate(all="ignore"):
                return np.asarray(self._within(FLOATS, self._formula, own))

        return np.concatenate(map_blocks(work, len(offsets), rows_per_block(len(centre) ** 2)))

    def _accurate(self, function: Callable[..., Value], own: Extras, **accuracy: Any) -> Array:
        extras = [*own, (self.reference, 0), *self.extras]
        with compiling(False):  # The extras are more precise than floats.
            return at_points(function, self.family, extras=extras, **accuracy)[0]

    def logs(self, centre: Array, offsets: Array) -> Array:
        """As `cubature.LogIntegrand`."""
        # A sum over a finite set of vectors is never too long, and its determinant needs digits.
        finite = self.density is None and self.family.form.definition.support.rank
        if self._is_summed and not finite:
            values = self._rough(centre, offsets)
        else:
            values = self._accurate(self._formula, [(centre, 1), (offsets, 1)], floor=_FLOOR)
        return np.where(values < np.inf, values, -np.inf)

    def masses(self, offsets: Array, shifts: Array, error: float) -> Array:
        """As `cubature.Masses`."""
        values = np.full(len(offsets), np.nan)
        if self.plain or self._is_summed:
            with np.errstate(all="ignore"):
                values = np.exp(self._rough(self.centre, offsets) + shifts)
        if not self._is_summed and (left := ~(values < np.inf)).any():
            own = [(shifts[left], 0), (self.centre, 1), (offsets[left], 1)]
            function = with_options(_mass, self._formula)
            values[left] = self._accurate(function, own, tolerance=max(_FLOOR, error), floor=error)
        return np.where(values < np.inf, values, 0.0)

    def spreads(self) -> bool:
        """Whether it falls along some axis as a power that is too slow, or not at all."""
        d, size = self.family.form.definition, len(self.centre)
        with np.errstate(all="ignore"):
            # If t has small units, then a free coordinate has large ones.
            family = self.family.form.point(FLOATS, self.family.arrays)
            point = self.chart.point(family, self.centre, False)[0]
            deviations = np.diagonal(point.at(d.hess_F, point.theta)) ** -0.5
            units = np.where(self.chart.logarithmic(d), 1, np.fmax(1, deviations))
            for axis in np.concatenate([np.diag(units), -np.diag(units)]):
                early, late = -np.diff(self.logs(self.centre, np.outer(_RADII, axis)))
                # A power falls by equal amounts, and an exponential by four times more each time.
                if late <= min(size * np.log(4), max(2 * early, 0)) + 1e-6:
                    return True
        return False
