"""Tables for a terminal and for a notebook."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.parameters import describe
from expfam_runtime.inference.data import Data

_MOST_ROWS = 40
_KINDS = ("exact", "censored on the right", "censored on the left", "binned")


class Table(NamedTuple):
    """A title, rows of which the first is the header, and notes. All are plain text."""

    title: str
    rows: Sequence[Sequence[str]]
    notes: Sequence[str]

    def text(self) -> str:
        """The table in columns of fixed width."""
        first, *widths = (max(map(len, column)) for column in zip(*self.rows, strict=True))
        lines = [
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
            for name, *cells in self.rows
        ]
        return "\n".join([self.title, "", *lines, *[""] * bool(self.notes), *self.notes])

    def html(self) -> str:
        """The table as HTML."""

        def line(tag: str, name: str, *cells: str) -> str:
            others = "".join(f'<{tag} style="text-align:right">{escape(c)}</{tag}>' for c in cells)
            return f'<tr><th style="text-align:left">{escape(name)}</th>{others}</tr>'

        body = "".join(line("td", *row) for row in self.rows[1:])
        table = f"<table><thead>{line('th', *self.rows[0])}</thead><tbody>{body}</tbody></table>"
        notes = "<br>".join(map(escape, self.notes))
        return f"<div><p><b>{escape(self.title)}</b></p>{table}<p>{notes}</p></div>"


def name_of(data: Data) -> str:
    """The family's name, with its known parameters."""
    held = [
        f"{name}={value:g}" if not value.ndim else f"{name}={describe(value)}"
        for name, value in data.known.items()
        if name != "d"
    ] + [f"{name} by row" for name in data.own]
    return data.family.__name__ + (f" ({', '.join(held)})" if held else "")


def summary_of(data: Data) -> str:
    """How many observations there are, and of what kinds."""
    total = f"{data.weight * data.worth:,.10g}"
    text = f"{total} observation{'s' * (total != '1')}"
    text = text if data.counted else f"rows of total weight {total}"
    counts = zip(data.census[:4], _KINDS, strict=True)
    if data.census.exact < data.weight:
        text += f" ({', '.join(f'{n * data.worth:,.10g} {kind}' for n, kind in counts if n)})"
    return text + ", truncated" * data.truncated


def of_estimate(
    data: Data,
    parameters: Mapping[str, Array],
    errors: Mapping[str, Array] | None,
    intervals: Mapping[str, tuple[Array, Array]] | None,
    scores: Mapping[str, float],
) -> Table:
    """A row for each entry of each estimated parameter."""
    header = ["", "estimate", *["std. error"] * bool(errors), *["95% from", "to"] * bool(intervals)]
    rows = []
    for name, value in parameters.items():
        for at in np.ndindex(value.shape):
            if len(at) < 2 or at[0] <= at[1]:
                error = errors[name][at] if errors else 0
                ends = [end[at] for end in intervals[name]] if intervals else []
                label = name + (str(list(at)) if at else "")
                shown, *limits = (f"{v:.{_digits(value[at], error)}g}" for v in (value[at], *ends))
                rows.append([label, shown, *[f"{error:.4g}"] * bool(errors), *limits])
    notes = [f"and {len(rows) - _MOST_ROWS} more entries"] * (len(rows) > _MOST_ROWS)
    notes.append(", ".join(f"{name} {score:.3f}" for name, score in scores.items()))
    if not data.counted:
        notes.append("The weights are not counts: pass `sample_size` for errors and intervals.")
    title = f"{name_of(data)} fitted to {summary_of(data)}"
    return Table(title, [header, *rows[:_MOST_ROWS]], notes)


def _digits(value: Any, error: Any) -> int:
    """Six digits, or as many as show two of the standard error."""
    ratio = abs(value) / error if 0 < error < abs(value) < np.inf else 1
    return min(max(6, int(np.log10(ratio)) + 3), 17)
