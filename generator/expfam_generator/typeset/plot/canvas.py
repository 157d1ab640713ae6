"""Axes, ticks and a legend, reduced to the strokes and labels of a `Figure`."""

from collections.abc import Sequence
from itertools import pairwise

from mpmath import mp

from expfam_generator.reference.evaluate import Number
from expfam_generator.typeset.formula.measure import width
from expfam_generator.typeset.model import Figure, Label, Stroke

# All lengths are in pt. The origin is the lower left corner of the axes until `figure` moves it.
_WIDTH, _LEFT, PLOT_WIDTH, PLOT_HEIGHT = 236, 24, 206, 78
_FONT, _LINE, _SWATCH = 7, 9, 14
# Each member has its own dashes as well as its own colour, for printing in grey.
_STYLES = (("first", ()), ("second", (3.5, 1.8)), ("third", (0.8, 1.7)))
# A point this close to the line through its neighbours is left out.
_FLAT = 0.04

_Point = tuple[float, float]


def numeral(value: Number, digits: int) -> str:
    """A number as LaTeX, without trailing zeros."""
    text = mp.nstr(mp.mpf(value), digits, min_fixed=-4, max_fixed=max(digits, 6))
    mantissa, _, exponent = text.partition("e")
    mantissa = mantissa.removesuffix(".0")
    return rf"{mantissa}\cdot 10^{{{int(exponent)}}}" if exponent else mantissa


def _ticks(start: Number, end: Number, most: int, whole: bool) -> list[Number]:
    """Multiples of 1, 2 or 5 times a power of ten."""
    unit = mp.mpf(10) ** mp.floor(mp.log10((end - start) / most))
    step = next(unit * m for m in (1, 2, 5, 10, 20) if (end - start) / (unit * m) <= most)
    step = max(step, 1) if whole else step
    slack = mp.mpf(10) ** -6
    first, last = int(mp.ceil(start / step - slack)), int(mp.floor(end / step + slack))
    return [step * index for index in range(first, last + 1)]


class Canvas:
    """A pair of axes to draw on, in the units of the data. `whole` keeps x's ticks to integers."""

    def __init__(
        self,
        xs: tuple[Number, Number],
        ys: tuple[Number, Number],
        x_label: str,
        y_label: str,
        whole: bool = False,
    ) -> None:
        self._xs, self._ys, self._stems = xs, ys, whole
        self.remark = ""
        self._strokes = [Stroke(((0, PLOT_HEIGHT), (0, 0), (PLOT_WIDTH, 0)), "muted", 0.4)]
        self._labels = [
            Label(PLOT_WIDTH, -15, "right", x_label, 60),
            Label(0, PLOT_HEIGHT + 7, "center", y_label, 2 * _LEFT),
        ]
        ticks = _ticks(*xs, 7, whole)
        if max(len(numeral(tick, 12)) for tick in ticks) > 5:
            ticks = _ticks(*xs, 4, whole)
        for tick in ticks:
            x = self._place(tick, 0)[0]
            self._strokes.append(Stroke(((x, 0), (x, -2)), "muted", 0.4))
            self._labels.append(Label(x, -7, "center", numeral(tick, 12), PLOT_WIDTH / len(ticks)))
        for tick in _ticks(*ys, 5, False):
            y = self._place(0, tick)[1]
            self._strokes.append(Stroke(((0, y), (-2, y)), "muted", 0.4))
            self._labels.append(Label(-4, y, "right", numeral(tick, 12), _LEFT - 4))

    def _place(self, x: Number, y: Number) -> _Point:
        (left, right), (bottom, top) = self._xs, self._ys
        height = min((y - bottom) / (top - bottom), 10**6)  # a pole may be beyond float64
        return float((x - left) / (right - left) * PLOT_WIDTH), float(height * PLOT_HEIGHT)

    def line(self, member: int, points: Sequence[tuple[Number, Number]]) -> None:
        """A member's curve, cut off at the top of the axes."""
        colour, dash = _STYLES[member]
        for run in _below_top([self._place(*point) for point in points]):
            self._strokes.append(Stroke(_thinned(run), colour, 0.9, dash))

    def border(self, points: Sequence[tuple[Number, Number]]) -> None:
        """An edge of the support, if the axes reach its ends."""
        placed = tuple(self._place(*point) for point in points)
        if all(0 <= x <= PLOT_WIDTH and 0 <= y <= PLOT_HEIGHT for x, y in placed):
            self._strokes.append(Stroke(placed, "muted", 0.4))

    def stem(self, member: int, x: Number, y: Number) -> None:
        """A member's probability of one count, unless it is too small to see."""
        top = self._place(x, y)
        if top[1] > 0.3:
            colour = _STYLES[member][0]
            self._strokes += [Stroke(((top[0], 0), top), colour, 0.7), Stroke((top,), colour, 2.4)]

    def figure(self, entries: Sequence[str], shared: str) -> Figure:
        """The drawing, with a legend below it: in one row if that fits."""
        strokes, labels = list(self._strokes), list(self._labels)
        if remark := r";\;\;".join(filter(None, (shared, self.remark))):
            labels.append(Label(PLOT_WIDTH, PLOT_HEIGHT + 6, "right", remark, PLOT_WIDTH - 30))
        widths = [_SWATCH + 3 + _FONT * 1.2 * width(entry) + 7 for entry in entries]
        in_a_row = mp.fsum(widths) <= PLOT_WIDTH + _LEFT + 6
        beside = not in_a_row and widths[0] <= PLOT_WIDTH - 40
        x, y = 0.0, -19.0 if beside else -25.0
        if in_a_row:
            x = min(0.0, PLOT_WIDTH + 6 - float(mp.fsum(widths)))
        for (colour, dash), entry, size in zip(_STYLES, entries, widths, strict=False):
            strokes.append(
                Stroke(((x, y), (x + _SWATCH, y)), colour, 0.9, () if self._stems else dash)
            )
            room = (size if in_a_row else PLOT_WIDTH) - _SWATCH - 5
            labels.append(Label(x + _SWATCH + 3, y, "left", entry, room))
            x, y = (x + size, y) if in_a_row else (x, y - _LINE)
        depth = 4 - min(label.y for label in labels)

        def moved(x: float, y: float) -> _Point:
            return round(x + _LEFT, 1) + 0.0, round(y + depth, 1) + 0.0

        return Figure(
            _WIDTH,
            depth + PLOT_HEIGHT + 10,
            tuple(
                Stroke(tuple(moved(*point) for point in s.points), s.colour, s.width, s.dash)
                for s in strokes
            ),
            tuple(Label(*moved(t.x, t.y), t.align, t.latex, round(t.room, 1)) for t in labels),
        )


def _below_top(points: Sequence[_Point]) -> list[list[_Point]]:
    """The stretches of a curve that lie under the top of the axes."""
    runs = [[points[0]] if points[0][1] <= PLOT_HEIGHT else []]
    for (x0, y0), (x1, y1) in pairwise(points):
        if (y0 <= PLOT_HEIGHT) != (y1 <= PLOT_HEIGHT):
            runs[-1].append((x0 + (x1 - x0) * (PLOT_HEIGHT - y0) / (y1 - y0), PLOT_HEIGHT))
        if y1 <= PLOT_HEIGHT:
            runs[-1].append((x1, y1))
        elif runs[-1]:
            runs.append([])
    return [run for run in runs if len(run) > 1]


def _thinned(points: Sequence[_Point]) -> tuple[_Point, ...]:
    """The Ramer-Douglas-Peucker simplification."""
    if len(points) < 3:
        return tuple(points)
    (x0, y0), (x1, y1) = points[0], points[-1]
    chord = (x1 - x0) * (x1 - x0) + (y1 - y0) * (y1 - y0)
    areas = [abs((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)) for x, y in points[1:-1]]
    largest = max(areas)
    if chord and largest * largest <= _FLAT * _FLAT * chord:
        return points[0], points[-1]
    far = areas.index(largest) + 1 if chord else len(points) // 2
    return _thinned(points[: far + 1])[:-1] + _thinned(points[far:])
