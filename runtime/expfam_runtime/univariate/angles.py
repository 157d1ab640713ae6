"""Angles. Each is laid out on the one turn that is centred on its circular mean."""

from dataclasses import replace
from math import tau
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.core.domains import Circle
from expfam_runtime.univariate.integrals import expectations
from expfam_runtime.univariate.line import Line, Member

# The error of a resultant: relative to its length in closed form, and to 1 as an integral.
_NOISE = 1e-13


def nearest(x: Any, centre: Any) -> Array:
    """The same angles, within half a turn of the centre."""
    return np.asarray(x - tau * np.rint((x - centre) / tau))


def centred(line: Line, centre: Array) -> Line:
    """The densities of x - centre."""

    def shifted(xp: Rung, offset: Value, centre: Value, *parameters: Value) -> Value:
        return line.function(xp, centre + offset, *parameters)

    return replace(line, function=shifted, parameters=(centre, *line.parameters))


def circular_mean(member: Member, weights: Array | None = None) -> Array:
    """The direction of E[exp(ix)]; with weights, that of the mixture along the first axis.

    It lies in the turn of the first parameter that is an angle, or else in that of 0. Where the
    resultant vanishes every direction is as good, and it is that parameter itself.
    """
    law, batch = member.definition, member.batch_shape
    domains = {**getattr(law, "parameters", {}), **law.fixed}
    given = (member.context[name] for name in domains if isinstance(domains[name], Circle))
    origin = np.broadcast_to(np.asarray(next(given, 0), np.float64), batch)
    if law.resultant is not None:
        cos, sin = (np.broadcast_to(part, batch) for part in member.evaluate(law.resultant))
        noise = _NOISE * np.hypot(cos, sin)
    else:
        cos, sin = (_mean_of(wave, Line.of(member)).reshape(batch) for wave in (np.cos, np.sin))
        noise = np.full(batch, _NOISE)
    if weights is not None:
        origin = origin[weights.argmax()]
        cos, sin, noise = (np.tensordot(weights, part, 1) for part in (cos, sin, noise))
    turned = (cos + 1j * sin) * np.exp(-1j * origin)
    along, across = (np.where(abs(part) > noise, part, 0) for part in (turned.real, turned.imag))
    return np.asarray(origin + np.arctan2(across, along))


def _mean_of(wave: Any, line: Line) -> Array:
    def factor(rows: Any, anchor: Array, offset: Array, log_p: Array) -> Any:
        return wave(anchor + offset)

    return np.asarray(expectations(line, 1, lambda block: factor)[1])
