"""The booklet's first page: what holds in every family, and the three coordinate systems."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from expfam_generator.typeset.model import Figure, Label, Lines, Stroke

_L, _T, _H = r"\boldsymbol{\Lambda}", r"\boldsymbol{\Theta}", r"\mathbf{H}"
_I, _KL = r"\mathcal{I}", r"D_{\mathrm{KL}}(f_{P}\,\Vert\,f_{Q})"


@dataclass(frozen=True)
class Topic:
    """Some sentences, with any formula between dollar signs, and the formulas beside them."""

    heading: str
    words: str
    lines: Lines


DEFINITION = (
    Topic(
        "The family",
        "A sufficient statistic $t$ and a carrier measure $k$ define a family. To find them, take "
        "the logarithm of a density and sort its terms: those in both $x$ and the parameters, "
        "those in the parameters alone, and those in $x$ alone.",
        (rf"f(x; {_T}) = \exp(\langle t(x), {_T}\rangle - F({_T}) + k(x))",),
    ),
    Topic(
        "The log normalizer",
        "$F$ makes each member integrate to 1; for counts, read the integral as a sum. $F$ is "
        "convex, and so is the set where it is finite.",
        (rf"F({_T}) = \log\int\exp(\langle t(x), {_T}\rangle + k(x))\,\mathrm{{d}}x",),
    ),
)

COORDINATES = (
    f"Each of the three picks out a member. The source parameters ${_L}$ are the ones in everyday "
    f"use. The natural parameters ${_T}$ multiply $t$ in the exponent. The expectation parameters "
    f"${_H}$ are the mean of $t$, which a sample can measure. The slope of $F$ leads from ${_T}$ "
    f"to ${_H}$, and the slope of $G$ leads back."
)

CONSEQUENCES = (
    Topic(
        "Moments",
        "Differentiating $F$ under the integral gives the mean of $t$, and then its covariance. "
        f"That is also the Fisher information ${_I}$.",
        (
            rf"{_H} = \nabla F({_T}) = \mathbb{{E}}[t(x)]",
            rf"{_I}({_T}) = \nabla^{{2}}F({_T}) = \operatorname{{Cov}}[t(x)]",
        ),
    ),
    Topic(
        "Duality",
        "$G$ is the convex conjugate of $F$, and their gradients undo each other. Where $k$ is 0, "
        "$G$ is minus the entropy.",
        (
            rf"G({_H}) = \langle{_T}, {_H}\rangle - F({_T}),\quad {_T} = \nabla G({_H})",
            rf"-\mathbb{{E}}[\log f] = -G({_H}) - \mathbb{{E}}[k(x)]",
        ),
    ),
    Topic(
        "Divergence",
        "The Kullback–Leibler divergence is a Bregman divergence: the height of $F$ at $Q$ above "
        "its tangent at $P$, or of $G$ at $P$ above its tangent at $Q$.",
        (
            rf"{_KL} = F({_T}_{{Q}}) - F({_T}_{{P}})"
            rf" - \langle{_T}_{{Q}} - {_T}_{{P}}, {_H}_{{P}}\rangle",
            rf"{_KL} = G({_H}_{{P}}) - G({_H}_{{Q}})"
            rf" - \langle{_H}_{{P}} - {_H}_{{Q}}, {_T}_{{Q}}\rangle",
        ),
    ),
    Topic(
        "Geometry",
        r"Between close members, twice the divergence is a squared length $\mathrm{d}s^{2}$. The "
        "Fisher–Rao distance is the length of the shortest path.",
        (
            rf"\mathrm{{d}}s^{{2}} = \langle\mathrm{{d}}{_T}, \mathrm{{d}}{_H}\rangle"
            rf" = \mathrm{{d}}{_L}^{{\top}}{_I}({_L})\,\mathrm{{d}}{_L}",
            rf"{_I}({_L}) = J^{{\top}}{_I}({_T})\,J,\quad "
            rf"J\text{{ the Jacobian of }}{_L} \to {_T}",
        ),
    ),
    Topic(
        "Maximum likelihood",
        "A sample counts only through the mean of $t$. The estimate is the member with that mean, "
        r"and exists if the mean is in the range of $\nabla F$.",
        (
            rf"\hat{{{_H}}} = \frac{{1}}{{n}}\sum_{{i=1}}^{{n}}t(x_{{i}}),\quad "
            rf"\hat{{{_T}}} = \nabla G(\hat{{{_H}}})",
        ),
    ),
    Topic(
        "Conjugate prior",
        r"This prior acts as $\nu_{0}$ earlier observations whose $t$ adds up to $\tau_{0}$. The "
        "posterior has the same form, so learning is adding. $Z$ normalizes it.",
        (
            rf"p({_T}) = \exp(\langle\tau_{{0}}, {_T}\rangle - \nu_{{0}}F({_T}))"
            r"/Z(\tau_{0}, \nu_{0})",
            r"\tau_{n} = \tau_{0} + \sum_{i=1}^{n}t(x_{i}),\quad \nu_{n} = \nu_{0} + n",
        ),
    ),
)

SMALL_PRINT = (
    r"$\langle a, b\rangle$ adds up the products of all entries, also of matrices. $A \succ 0$ "
    "says that $A$ is positive definite. The entries of $t$ are taken to be affinely independent. "
    "A fixed parameter, such as a number of trials, is part of the family's definition. "
    f"The derivatives hold where ${_T}$ is inside its domain. The notation follows Nielsen and "
    "Garcia, “Statistical exponential families: A digest with flash cards”, arXiv:0911.4863."
)

# The diagram's lengths, in pt. It is as wide as the text.
_WIDTH, _HEIGHT, _BOX_WIDTH, _BOX_HEIGHT, _GAP = 520, 204, 156, 92, 5
_Point = tuple[float, float]


def diagram() -> Figure:
    """A box for each coordinate system, with the maps between them."""
    middle, right, top = (_WIDTH - _BOX_WIDTH) / 2, _WIDTH - _BOX_WIDTH, _HEIGHT - _BOX_HEIGHT
    beside, level = _BOX_HEIGHT + _GAP, _BOX_HEIGHT / 2
    parts = [
        _box((middle, top), rf"\text{{Source parameters }}{_L}", "third"),
        _box((0, 0), rf"\text{{Natural parameters }}{_T}", "first"),
        _box((right, 0), rf"\text{{Expectation parameters }}{_H}", "second"),
        _graph((middle, top), "third", lambda u: 88 * u**2 * math.exp(-7.6 * u), "x", "f"),
        _graph((0, 0), "first", lambda u: 0.14 + 1.5 * (u - 0.25) ** 2, _T, "F", _H),
        _graph((right, 0), "second", lambda u: 0.14 + 1.7 * (u - 0.3) ** 2, _H, "G", _T),
    ]
    strokes = [stroke for part in parts for stroke in part[0]]
    labels = [label for part in parts for label in part[1]]
    ends = _BOX_WIDTH + _GAP, right - _GAP
    strokes += _arrow((ends[0], level + 5), (ends[1], level + 5))
    strokes += _arrow((ends[1], level - 5), (ends[0], level - 5))
    for start, end in (
        ((middle - _GAP, top + level), (_BOX_WIDTH / 2, beside)),
        ((_WIDTH - middle + _GAP, top + level), (_WIDTH - _BOX_WIDTH / 2, beside)),
    ):
        strokes += _arrow(start, end) + _arrow(end, start)[1:]
    labels += [
        Label(_WIDTH / 2, level + 15, "center", rf"{_H} = \nabla F({_T})", 150),
        Label(_WIDTH / 2, level - 15, "center", rf"{_T} = \nabla G({_H})", 150),
        Label(124, 138, "right", r"\text{read off }\log f", 110),
        Label(_WIDTH - 124, 138, "left", r"\text{take the mean of }t(x)", 110),
    ]
    return Figure(_WIDTH, _HEIGHT, tuple(strokes), tuple(labels))


def _stroke(points: list[_Point], colour: str, width: float, corner: _Point = (0, 0)) -> Stroke:
    """Rounded, so that the source is the same on every machine."""
    moved = tuple((round(corner[0] + x, 2), round(corner[1] + y, 2)) for x, y in points)
    return Stroke(moved, colour, width)


def _box(corner: _Point, name: str, colour: str) -> tuple[list[Stroke], list[Label]]:
    width, height = _BOX_WIDTH, _BOX_HEIGHT
    outline = _stroke([(0, 0), (width, 0), (width, height), (0, height), (0, 0)], colour, 1, corner)
    return [outline], [Label(corner[0] + width / 2, corner[1] + height - 11, "center", name, width)]


def _graph(
    corner: _Point, colour: str, curve: Callable[[float], float], x: str, y: str, slope: str = ""
) -> tuple[list[Stroke], list[Label]]:
    """A sketch of a curve in the unit square, with its tangent at a point if that has a `slope`."""
    left, bottom = origin = corner[0] + 22, corner[1] + 12
    width, height, touch = 112, 56, 0.6

    def line(points: list[_Point], colour: str, thickness: float) -> Stroke:
        return _stroke([(width * u, height * v) for u, v in points], colour, thickness, origin)

    strokes = [
        line([(0, 1), (0, 0), (1, 0)], "muted", 0.4),
        line([(step / 40, curve(step / 40)) for step in range(41)], colour, 1.2),
    ]
    labels = [
        Label(left + width + 4, bottom + 1, "left", x, 16),
        Label(left - 4, bottom + height - 5, "right", y, 16),
    ]
    if slope:
        rise = (curve(touch + 0.01) - curve(touch - 0.01)) / 0.02
        tangent = [(touch + run, curve(touch) + rise * run) for run in (-0.24, 0.36)]
        strokes += [line(tangent, "accent", 0.6), line([(touch, curve(touch))], "accent", 3.5)]
        labels.append(Label(left + 82, bottom + 17, "left", rf"\text{{slope }}{slope}", 48))
    return strokes, labels


def _arrow(start: _Point, end: _Point) -> list[Stroke]:
    """The shaft, and the head."""
    back = math.atan2(start[1] - end[1], start[0] - end[0])
    first, second = ((6 * math.cos(back + a), 6 * math.sin(back + a)) for a in (-0.4, 0.4))
    head = _stroke([first, (0, 0), second], "accent", 0.8, end)
    return [_stroke([start, end], "accent", 0.8), head]
