"""Curves over a histogram, for one coordinate."""

from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.inference.empirical import bin_count, bin_edges
from expfam_runtime.interop.plotting.scene import Scene

_NODES = 600
# Up to this many whole numbers get a marker and a bar each.
_MOST_MARKERS = 80
_DATA_STYLE = {"color": "0.82", "zorder": 0.5}


def draw_line(ax: Any, scene: Scene) -> None:
    """Draw the scene on Cartesian or polar axes."""
    chart, window = scene.chart, scene.window()
    low, high = window[:, 0]
    marked = chart.integer and high - low < _MOST_MARKERS
    earlier = ax.get_ylim()[1] if ax.has_data() else 0
    tallest = 0.0 if scene.data is None else _histogram(ax, scene, window, marked)
    grid = _grid(scene, low, high)
    curves = [layer.density(grid[:, None]) for layer in scene.layers]
    style: dict[str, Any] = {"marker": "o", "markersize": 4, "linewidth": 0.8} if marked else {}
    if scene.total is None:
        outline = np.max(curves, axis=0)
    else:
        outline = scene.total.pdf(chart.embed(grid[:, None]))
        look = {"color": "black", "linewidth": 2.5, "zorder": 1.9, "label": "mixture"}
        ax.plot(grid, outline, **look | style)
        style = style | {"markersize": 2.5} if marked else {"linewidth": 1.2}
    for layer, curve in zip(scene.layers, curves, strict=True):
        ax.plot(grid, curve, **style | layer.style)
    # The neighbourhood of a pole would flatten everything else.
    clear = (abs(grid[:, None] - grid[np.isinf(outline)]) > (high - low) / 100).all(axis=1)
    top = max(tallest, outline[clear].max(initial=0)) * (1.05 if ax.name == "polar" else 1.25)
    top = max(top, earlier)
    ax.set_ylim(0, top or 1)
    if ax.name == "polar":
        ax.set_rorigin(-top)  # The density stands on a ring, as it does on the circle.
        ax.set_yticks([])
        return
    ax.set(xlabel=chart.labels[0], ylabel="probability" if chart.integer else "density")
    for atom in chart.atoms:
        _label_atom(ax, scene, atom)
    if chart.integer:
        ax.xaxis.get_major_locator().set_params(integer=True)


def _label_atom(ax: Any, scene: Scene, atom: float) -> None:
    """A mass is not on the scale of a density, so it is a line with its value written beside it."""
    point = np.array([[atom]])
    masses = [layer.density(point)[0] for layer in scene.layers]
    text = ", ".join(f"{mass:.3g}" for mass in (masses if scene.total is None else [sum(masses)]))
    if scene.data is not None:
        text += f"; data {scene.data.shares[scene.data.places[:, 0] == atom].sum():.3g}"
    ax.axvline(atom, color="black", linewidth=1, linestyle=":", label=f"mass at {atom:g}: {text}")


def _grid(scene: Scene, low: float, high: float) -> Array:
    """Even nodes, and more across each density, so that a narrow one is not missed."""
    parts = [np.linspace(low, high, _NODES)]
    for layer in scene.layers:
        first, last = layer.window()[:, 0]
        margin = (last - first) / 2
        if margin < (high - low) / 20:
            parts.append(np.linspace(first - margin, last + margin, _NODES // 6))
        parts.append(layer.quantiles[:, 0])
    grid = np.concatenate(parts).clip(low, high)
    return np.setdiff1d(grid.round() if scene.chart.integer else grid, scene.chart.atoms)


def _histogram(ax: Any, scene: Scene, window: Array, marked: bool) -> float:
    """Draw the data on the scale of the density, and return the greatest height."""
    assert scene.data is not None
    seen, label = scene.data.within(window)
    low, high = window[:, 0]
    values, whole = seen.places[:, 0], scene.chart.integer
    if marked:
        edges = np.arange(np.floor(low) - 0.5, high + 1)
    elif scene.chart.circular:  # Bins past the ends would overlap round the ring.
        edges = np.linspace(low, high, bin_count(values, seen.shares, high - low) + 1)
    else:
        edges = bin_edges(values, low, high, bin_count(values, seen.shares, high - low), whole)
    shares = seen.shares * ~np.isin(values, scene.chart.atoms)
    heights = np.histogram(values, edges, weights=shares)[0] / np.diff(edges)
    widths = np.diff(edges) * (0.85 if marked else 1)
    ax.bar(edges[:-1] / 2 + edges[1:] / 2, heights, widths, label=label, **_DATA_STYLE)
    return float(heights.max())
