"""Pictures of one coordinate: curves for densities, and stems for counts."""

from collections.abc import Sequence

from mpmath import mp

from expfam_generator.reference.evaluate import Number
from expfam_generator.typeset.plot.canvas import Canvas
from expfam_generator.typeset.plot.charts import Interval
from expfam_generator.typeset.plot.survey import Density, quantiles, snapped, spaced

_SURVEY_POINTS, _CURVE_POINTS, _MOST_STEMS = 64, 81, 40
# A tail is cut where it falls below this share of the picture's height: about a line's thickness.
_VISIBLE = 0.015


def _window(densities: Sequence[Density]) -> tuple[Interval, list[list[Number]]]:
    """The range that shows every member, and for each the points that resolve its peak."""
    surveys, height = [], mp.ninf
    for density in densities:
        points, logs, masses = zip(*density.grid(density.box, _SURVEY_POINTS), strict=True)
        xs = [point[0] for point in points]
        start, low, high, end = quantiles(xs, masses, 0.001, 0.3, 0.7, 0.999)
        # The middle of the mass sets the height, so that a pole at an end does not.
        height = max(height, *(y for x, y in zip(xs, logs, strict=True) if low <= x <= high))
        surveys.append((xs, logs, start, end))
    shown = []
    for xs, logs, start, end in surveys:
        least = min(height + mp.log(_VISIBLE), max(logs) - 1)
        shown += [x for x, y in zip(xs, logs, strict=True) if start <= x <= end and y >= least]
    window = snapped((min(shown), max(shown)), [density.bounds[0] for density in densities])
    return window, [xs for xs, *_ in surveys]


def curves(densities: Sequence[Density]) -> Canvas | None:
    """One curve for each member. A pole runs off the top."""
    (start, end), surveys = _window(densities)
    span = end - start
    if not span > 0:
        return None
    series = []
    for density, survey in zip(densities, surveys, strict=True):
        lower, upper = density.bounds[0]
        # Just inside an end, where the formula may be 0/0.
        first, last = max(start, lower) + span / 10**9, min(end, upper) - span / 10**9
        xs = sorted({*spaced(first, last, _CURVE_POINTS), *(x for x in survey if first < x < last)})
        logs = density.logs([[x] for x in xs])
        # A formula may be 0/0 at a lone point, which the curve passes over.
        finite = [False, *map(mp.isfinite, logs), False]
        kept = [i for i in range(len(xs)) if finite[i + 1] or not (finite[i] and finite[i + 2])]
        series.append([(xs[i], mp.exp(logs[i])) for i in kept])
    top = max(map(_peak, series))
    if not top > 0:
        return None
    canvas = Canvas((start, end), (mp.zero, top * 1.06), densities[0].chart.labels[0], "f")
    for index, points in enumerate(series):
        canvas.line(index, points)
    return canvas


def _peak(points: Sequence[tuple[Number, Number]]) -> Number:
    """The greatest height; for a curve that is still rising steeply at an end, that near it."""
    start, end = points[0][0], points[-1][0]
    margin = (end - start) / 40
    inner = max(y for x, y in points if start + margin <= x <= end - margin)
    is_pole = max(points[0][1], points[-1][1]) > 2 * inner
    return inner if is_pole else max(y for _, y in points)


def stems(densities: Sequence[Density]) -> Canvas | None:
    """The members' stems side by side at each count, or at evenly spaced counts if many."""
    (start, end), _ = _window(densities)
    step = mp.ceil((end - start + 1) / _MOST_STEMS)
    counts = [start + step * index for index in range(int((end - start) / step) + 1)]
    series = []
    for density in densities:
        lower, upper = density.bounds[0]
        xs = [x for x in counts if lower <= x <= upper]
        logs = density.logs([[x] for x in xs]) if xs else []
        series.append([(x, mp.exp(y)) for x, y in zip(xs, logs, strict=True)])
    top = max((y for points in series for _, y in points), default=0)
    if not top > 0:
        return None
    window = (start - step * 0.6, end + step * 0.6)
    canvas = Canvas(window, (mp.zero, top * 1.08), densities[0].chart.labels[0], "f", whole=True)
    gap = min(step / 4, (window[1] - window[0]) / 30)
    for index, points in enumerate(series):
        shift = gap * (index - (len(series) - 1) / 2)
        for x, y in points:
            canvas.stem(index, x + shift, y)
    return canvas
