"""What sets each component of a mixture apart, as text, as HTML or as a frame."""

from collections.abc import Hashable, Sequence
from html import escape
from math import prod
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.domains import Circle, Integers, Simplex
from expfam_runtime.errors import InputError
from expfam_runtime.extras import require
from expfam_runtime.family import Family

# A trait is named if it is this many overall standard deviations out: Cohen's "small" effect.
_NOTABLE = 0.2
# Spreads are named if they differ from the usual one by more than this factor.
_WIDER = 1.5
_MOST_TRAITS, _MOST_LINES = 5, 40
# The distance between a normal's quartiles, in standard deviations.
_QUARTILES = 1.349


class Feature(NamedTuple):
    """A column, or one of its categories, with its mean and spread in each component."""

    name: str
    #: "share" for a probability, "count" for an entry of a vector of counts, and else "number".
    kind: str
    means: Array
    spreads: Array
    overall: float
    #: By how many overall standard deviations each component's mean is above the overall one.
    distances: Array

    def shown(self, value: float) -> str:
        """One of its values, in few digits."""
        if self.kind == "share":
            return f"{value:.0%}"
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}"


@np.errstate(all="ignore")
def features_of(
    members: Family, weights: Array, names: Sequence[Hashable], categories: Sequence[Any] | None
) -> list[Feature]:
    """The features of a batch of components whose entries have these names."""
    support, count = members.definition.support, len(weights)
    means, spreads = members.mean, np.sqrt(members.variance)
    if not (support.rank or np.isfinite(spreads).all()):
        means, spreads = members.ppf(0.5), (members.ppf(0.75) - members.ppf(0.25)) / _QUARTILES
    shape = members.batch_shape + members.event_shape
    means, spreads = (np.broadcast_to(v, shape).reshape(count, -1) for v in (means, spreads))
    binary = isinstance(support, Integers) and (support.lower, support.upper) == (0, 1)
    kind = "count" if support.integer and isinstance(support, Simplex) else "number"
    kind = "share" if binary or categories is not None else kind
    if categories is not None:
        names = [f"{names[0]} = {category}" for category in categories]
        means = np.c_[1 - means, means] if binary else means
        spreads = np.sqrt(means * (1 - means))
    overall = weights @ means
    gaps = means - overall
    if isinstance(support, Circle):
        overall = np.angle(weights @ np.exp(1j * means))
        gaps = np.angle(np.exp(1j * (means - overall)))
    distances = np.nan_to_num(gaps / np.sqrt(weights @ (gaps**2 + spreads**2)))
    if categories or kind == "count":  # That one is rare says only that the others are common.
        distances = np.maximum(distances, 0)
    columns: Any = zip(names, means.T, spreads.T, overall.tolist(), distances.T, strict=True)
    return [Feature(str(name), kind, *rest) for name, *rest in columns]


class Description:
    """What `describe` returns. Print it, show it in a notebook, or call `to_frame`.

    Attributes:
        weights: the share of the rows in each cluster.
        features: each column or category, with its mean in each cluster and overall.
    """

    def __init__(self, weights: Array, features: Sequence[Feature]) -> None:
        self.weights, self.features = weights, list(features)

    def traits(self, cluster: int) -> list[str]:
        """Phrases for what sets one cluster apart, the most marked first."""
        found: list[tuple[float, str]] = []
        for f in self.features:
            if abs(distance := f.distances[cluster]) >= _NOTABLE:
                word = "" if f.kind == "share" else "high " if distance > 0 else "low "
                figures = f"{f.shown(f.means[cluster])} against {f.shown(f.overall)}"
                found.append((abs(distance), f"{word}{f.name} ({figures})"))
            elif f.kind == "number" and (usual := float(self.weights @ f.spreads**2) ** 0.5) > 0:
                ratio = f.spreads[cluster] / usual
                if not 1 / _WIDER < ratio < _WIDER:
                    figures = f"s.d. {f.shown(f.spreads[cluster])} against {f.shown(usual)}"
                    word = "varied" if ratio > 1 else "steady"
                    found.append(
                        (_NOTABLE * abs(ratio - 1) / (ratio + 1), f"{word} {f.name} ({figures})")
                    )
        return [phrase for _, phrase in sorted(found, key=lambda pair: -pair[0])[:_MOST_TRAITS]]

    def _summaries(self) -> list[str]:
        return [
            f"cluster {j} ({weight:.0%}): {'; '.join(self.traits(j)) or 'like the whole'}"
            for j, weight in enumerate(self.weights)
        ]

    def _lines(self) -> list[list[str]]:
        """The table. Of many features, it has those in which some cluster is furthest out."""
        order = np.argsort([-abs(f.distances).max() for f in self.features], kind="stable")
        lines = [["", *(f"cluster {j}" for j in range(len(self.weights))), "all"]]
        for f in (self.features[i] for i in sorted(order[:_MOST_LINES])):
            lines.append([f.name, *map(f.shown, (*f.means, f.overall))])
        if (rest := len(order) - _MOST_LINES) > 0:
            lines.append([f"({rest} more)", *[""] * (len(self.weights) + 1)])
        return lines

    def to_frame(self) -> Any:
        """A pandas frame of the means: a row for each feature, and a column for each cluster."""
        values = [[*self.weights, 1.0], *([*f.means, f.overall] for f in self.features)]
        index = ["(weight)", *(f.name for f in self.features)]
        pandas = require("pandas", "pandas", "to_frame")
        return pandas.DataFrame(values, index, [*range(len(self.weights)), "all"])

    def __repr__(self) -> str:
        lines = self._lines()
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        table = [
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines
        ]
        return "\n".join([*self._summaries(), "", *table])

    def _repr_html_(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

        head, *body = self._lines()
        items = "".join(f"<li>{escape(line)}</li>" for line in self._summaries())
        return (
            f"<ul>{items}</ul><table>{row(head, 'th')}{''.join(row(c, 'td') for c in body)}</table>"
        )


def described(members: Family, weights: Array, names: Sequence[Hashable] | None) -> Description:
    """The description of a mixture of one family, whose columns have any such names."""
    shape = members.batch_shape[1:] + members.event_shape
    shown = [f"x{list(at) or ''}" for at in np.ndindex(shape)] if names is None else list(names)
    if len(shown) != prod(shape):
        raise InputError(f"names must be one for each of {prod(shape)} columns, not {len(shown)}")
    return Description(weights, features_of(members, weights, shown, None))
