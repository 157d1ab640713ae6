"""A mixture over a table, as one panel for each column or pair of columns."""

from collections.abc import Callable, Hashable, Iterator
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.inputs import as_float64
from expfam_runtime.errors import InputError
from expfam_runtime.extras import require
from expfam_runtime.family import Family
from expfam_runtime.fitting.arrays import require_one_each
from expfam_runtime.interop.plotting.charts import chart_of
from expfam_runtime.mixtures.description import features_of
from expfam_runtime.mixtures.mixture import Mixture
from expfam_runtime.mixtures.tables.mixture import TableMixture
from expfam_runtime.mixtures.tables.table import names_in

_PANELS_ACROSS, _MOST_PANELS, _MOST_BARS = 3, 24, 12
_PANEL_INCHES = (4.0, 3.1)


class _Panel(NamedTuple):
    """Some columns, their components, and the rows that have them. Without `drawn`, it has bars."""

    names: tuple[Hashable, ...]
    members: Family
    x: Array | None
    drawn: bool


def _panels(model: TableMixture, read: Any) -> Iterator[_Panel]:
    for key, members in model.components.items():
        names, x = names_in(key), read[key].x if read else None
        # Censored rows, and those with their own fixed parameters, do not follow the curves.
        x = None if key in model.by_row or members._by_row else x
        members = type(members)(**members.parameters)
        if len(members.batch_shape) == 2:
            for c, name in enumerate(names):
                yield _Panel((name,), members[:, c], None if x is None else x[:, c], True)
        else:
            flat = not members.event_shape or (
                len(names) == 2 and not members.definition.support.integer
            )
            yield _Panel(names, members, x, flat and key not in model.categories)


def _bars(ax: Any, model: TableMixture, panel: _Panel, weights: Array) -> None:
    """Each category's share of the rows, by component; or the mean of each entry of a vector."""
    categories = model.categories.get(panel.names[0])
    features = list(features_of(panel.members, model.weights, panel.names, categories))
    sizes = [-f.overall if categories else -abs(f.distances).max() for f in features]
    shown = np.sort(np.argsort(sizes, kind="stable")[:_MOST_BARS])
    places, means = np.arange(len(shown)), np.array([features[i].means for i in shown]).T
    height = 0.8 / len(means)
    if categories and panel.x is not None and (known := panel.x >= 0).any():
        seen = np.bincount(panel.x[known].astype(np.intp), weights[known], len(categories))
        ax.barh(places, seen[shown] / seen.sum(), 0.9, color="0.82", label="data")
    before = np.zeros(len(shown))
    for j, (own, weight) in enumerate(zip(means, model.weights, strict=True)):
        style = {"color": f"C{j}", "label": f"component {j}, weight {weight:.2g}"}
        if categories:
            ax.barh(places, weight * own, 0.5, before, **style)
            before = before + weight * own
        else:
            spreads = [features[i].spreads[j] for i in shown]
            ax.errorbar(own, places - 0.4 + height * (j + 0.5), xerr=spreads, fmt="o", **style)
    labels = [str((categories or panel.names)[i]) for i in shown]
    ax.set_yticks(places, labels, parse_math=False)
    ax.invert_yaxis()
    ax.set_xlabel("share of the rows" if categories else "mean and standard deviation")


def plot_table(
    model: TableMixture, data: Any, axes: Any, weights: ArrayLike | None, plot: Callable[..., Any]
) -> Any:
    """Draw the panels, by `plot` where it can, and return their axes as a flat array."""
    read = None if data is None else model._read(model._frame(data), True)
    count = len(next(iter(read.values())).x) if read else 0
    shares = np.ones(count) if weights is None else as_float64(weights, "weights")
    require_one_each(shares.shape, (count,))
    panels = list(_panels(model, read))
    if len(panels) > _MOST_PANELS:
        raise InputError(
            f"a picture holds {_MOST_PANELS} panels, not {len(panels)}; draw a TableMixture of "
            "some of the components, or call describe"
        )
    figure = None
    if axes is None:
        across = min(len(panels), _PANELS_ACROSS if len(panels) != 4 else 2)
        down, (width, height) = ceil(len(panels) / across), _PANEL_INCHES
        pyplot = require("matplotlib.pyplot", "plot", "ef.plot")
        figure = pyplot.figure(figsize=(width * across, height * down + 0.4), layout="constrained")
        rings = [p.drawn and chart_of(p.members, p.members.event_shape).circular for p in panels]
        axes = [figure.add_subplot(down, across, i + 1, polar=ring) for i, ring in enumerate(rings)]
    axes = np.ravel(np.array(axes, object))
    if len(axes) < len(panels):
        raise InputError(f"ax must hold one set of axes for each of {len(panels)} panels")
    entries: dict[str, Any] = {}
    for ax, panel in zip(axes, panels, strict=False):
        if panel.drawn:
            x, own = panel.x, None
            if x is not None:
                whole = ~np.isnan(x).reshape(count, -1).any(axis=1) & (shares > 0)
                x, own = (x[whole], shares[whole]) if whole.any() else (None, None)
            plot(Mixture(panel.members, model.weights), x, ax, weights=own)
            if ax.name != "polar":
                for label, name in zip((ax.set_xlabel, ax.set_ylabel), panel.names, strict=False):
                    label(str(name), parse_math=False)
        else:
            _bars(ax, model, panel, shares)
        title = f"{', '.join(map(str, panel.names[:3]))}{', ...' * (len(panel.names) > 3)}"
        ax.set_title(
            f"{title}: {type(panel.members).__name__}", fontsize="medium", parse_math=False
        )
        notes: dict[str, Any] = {}
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            common = label == "data" or label.startswith(("component", "mixture"))
            (entries if common else notes).setdefault(label, handle)
        if figure is not None and ax.get_legend():
            ax.get_legend().remove()
            if notes:
                ax.legend(notes.values(), notes, fontsize="small", frameon=False)
    if figure is not None:
        labels, columns = sorted(entries), min(len(entries), 2 * across)
        handles = [entries[label] for label in labels]
        figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
    return axes[: len(panels)]
