"""Draw a member, a batch or a mixture over data."""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.bayes.predictive import Predictive
from expfam_runtime.core.domains import Interval
from expfam_runtime.core.frames import by_name
from expfam_runtime.core.inputs import as_float64
from expfam_runtime.core.parameters import require_inside
from expfam_runtime.distribution import Distribution
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.extras import require
from expfam_runtime.family import Family
from expfam_runtime.fitting.sources import read_rows
from expfam_runtime.inference.compare import Ranking
from expfam_runtime.inference.plots import literal
from expfam_runtime.inference.result import Estimate
from expfam_runtime.interop.plotting.charts import Chart, chart_of
from expfam_runtime.interop.plotting.line import draw_line
from expfam_runtime.interop.plotting.plane import draw_plane
from expfam_runtime.interop.plotting.scene import Layer, Points, Scene
from expfam_runtime.interop.plotting.table import plot_table
from expfam_runtime.mixtures.components import WEIGHT
from expfam_runtime.mixtures.mixture import Mixture
from expfam_runtime.mixtures.tables.mixture import TableMixture

# Matplotlib has ten colours. More densities than that share one, and go unnamed.
_MOST_NAMED = 10
_MOST_LAYERS = 100


def plot(
    model: Distribution | Mixture | TableMixture,
    data: Any = None,
    ax: Any = None,
    *,
    weights: ArrayLike | None = None,
) -> Any:
    """Draw a distribution, and any data, with matplotlib.

    One dimension gives curves over a histogram, round a ring for angles. Two give the contours that
    hold 50% and 90% of each member's mass, over a scatter.

    Parameters
    ----------
    model : Family, Predictive, Mixture or TableMixture
        A member, a batch or a mixture. A mixture shows its density and its heaviest 100 components.
        One over a table gets a panel for each column or pair of columns.
    data : array_like or frame, optional
        Observations, one in each row.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure. For a table, an array of axes.
    weights : array_like, optional
        A weight for each row of `data`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, or for a table an array of them.

    Raises
    ------
    InputError
        If the observations have more than two dimensions, or the data do not fit.

    Examples
    --------
    >>> x = ef.Gamma(shape=2, scale=3).sample(500, rng=0)
    >>> ef.plot(ef.Gamma.fit(x), x).get_title()
    'Gamma distribution'
    """
    if isinstance(model, TableMixture):
        return plot_table(model, data, ax, weights, plot)
    member = model.components if isinstance(model, Mixture) else model
    if not isinstance(member, Distribution):
        hint = "; plot its `mixture`" if hasattr(model, "mixture") else ""
        hint = "; call its own `plot`" if isinstance(model, Estimate | Ranking) else hint
        raise ArgumentError(f"plot takes a member or a Mixture, not {type(model).__name__}{hint}")
    data = by_name(data, member._names)
    if isinstance(model, Mixture) and (model.missing or member._by_row):
        if data is not None and model.missing:  # Only whole rows have a place in the picture.
            x, given = read_rows(data, weights)
            whole = ~np.isnan(x).reshape(len(x), -1).any(axis=1)
            weights = whole * (1.0 if given is None else given)
        model = Mixture(type(model.components)(**model.components.parameters), model.weights)
    chart = _with_columns(chart_of(member, model.event_shape), data)
    if data is None and weights is not None:
        raise InputError("weights belong to the rows of data, but no data were given")
    points = None if data is None else _points(chart, model.event_shape, data, weights)
    total = model if isinstance(model, Mixture) else None
    scene = Scene(chart, _layers(model, chart, points), total, points)
    scene.window()  # Any error comes before a figure is opened.
    if ax is None:
        figure = require("matplotlib.pyplot", "plot", "ef.plot").figure(layout="constrained")
        ax = figure.add_subplot(projection="polar" if chart.circular else None)
    earlier = ax.get_legend_handles_labels()[0]
    family = member.family if isinstance(member, Predictive) else type(member)
    (draw_line if len(chart.labels) == 1 else draw_plane)(ax, scene)
    entries, families = _legend_entries(ax, earlier, family)
    title = literal(member.definition.title) + ("" if total is None else ": a mixture")
    ax.set_title(title if len(families) < 2 else ", ".join(families))
    if entries:
        beside = ax.name == "polar" or chart.triangle
        place = {"loc": "upper left", "bbox_to_anchor": (0.65 if chart.triangle else 1, 1)}
        labels, handles = zip(*entries, strict=True)
        ax.legend(
            handles,
            labels,
            fontsize="small",
            frameon=False,
            **(place if beside else {"loc": "best"}),
        )
    return ax


def _with_columns(chart: Chart, data: Any) -> Chart:
    """The chart, with the names of a frame's columns, or of a series, in place of x."""
    names = getattr(data, "columns", [getattr(data, "name", None)] if hasattr(data, "iloc") else [])
    if not (len(names) and all(isinstance(name, str) for name in names)):
        return chart
    given = {"x": names[0], **{f"x[{i}]": name for i, name in enumerate(names)}}
    labels, corners = (
        tuple(literal(given.get(label, label)) for label in part)
        for part in (chart.labels, chart.corners)
    )
    return replace(chart, labels=labels, corners=corners)


def _legend_entries(
    ax: Any, earlier: list[Any], family: type
) -> tuple[list[tuple[str, Any]], list[str]]:
    """The labels and handles, which name their families if the axes hold several; and those."""
    handles, labels = ax.get_legend_handles_labels()
    for handle, label in zip(handles, labels, strict=True):
        if not (any(handle is old for old in earlier) or label.startswith("data")):
            handle.expfam_family = family.__name__
    owners = [getattr(handle, "expfam_family", None) for handle in handles]
    families = [name for name in dict.fromkeys(owners) if name]
    if len(families) > 1:
        labels = [f"{a}: {b}" if a else b for a, b in zip(owners, labels, strict=True)]
    triples = enumerate(zip(labels, handles, owners, strict=True))
    return [(a, b) for i, (a, b, owner) in triples if owner or a not in labels[:i]], families


def _points(chart: Chart, event: Shape, data: ArrayLike, weights: ArrayLike | None) -> Points:
    data, weights = read_rows(data, weights) if weights is not None else (data, None)
    x = as_float64(data, "data")
    if not event and x.shape[1:] == (1,):
        x = x[:, 0]
    if not x.ndim or not len(x) or x.shape[1:] != event:
        raise InputError(
            f"data must be one or more rows of shape {event}; their shape is {x.shape}"
        )
    shares = np.ones(len(x)) if weights is None else as_float64(weights, "weights")
    require_inside("weights", shares, WEIGHT, {})
    if not shares.any():
        raise InputError("weights must not all be 0")
    kept = shares > 0
    require_inside("data", np.where(kept, x.T, 0).T, Interval("finite"), {})
    shares = shares[kept] / shares.max()
    return Points(chart.project(x[kept]), shares / shares.sum())


def _layers(model: Distribution | Mixture, chart: Chart, data: Points | None) -> list[Layer]:
    if isinstance(model, Mixture):
        heaviest = np.sort(np.argsort(-model.weights, kind="stable")[:_MOST_LAYERS])
        entries = [
            (model.components[j], float(weight), f"component {j}, weight {weight:.2g}")
            for j in heaviest
            if (weight := model.weights[j]) > 0
        ]
    elif not isinstance(model, Family):
        if model.batch_shape:
            raise InputError(f"a picture holds one predictive, not a batch of {model.batch_shape}")
        return [Layer(model, 1.0, {"label": "predictive"}, chart, data)]
    elif 0 < prod(model.batch_shape) <= _MOST_LAYERS:
        members = [model[i] if i else model for i in np.ndindex(model.batch_shape)]
        entries = [(member, 1.0, _label(member)) for member in members]
    else:
        raise InputError(
            f"a picture holds 1 to {_MOST_LAYERS} members, but the batch has the shape "
            f"{model.batch_shape}; pick some by indexing"
        )
    crowd = {"color": "C0", "linewidth": 0.6} if len(entries) > _MOST_NAMED else None
    return [
        Layer(Mixture([member]), weight, crowd or {"label": label}, chart, data)
        for member, weight, label in entries
    ]


def _label(member: Family) -> str:
    def short(value: Any) -> str:
        if not value.ndim:
            return f"{value:.3g}"
        return f"[{', '.join(map(short, value[:3]))}{', ...' * (len(value) > 3)}]"

    return ", ".join(f"{name} {short(value)}" for name, value in member.parameters.items())
