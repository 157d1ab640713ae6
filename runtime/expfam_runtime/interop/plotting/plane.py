"""Contours or discs over a scatter, for two coordinates."""

from collections.abc import Callable
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.interop.plotting.charts import CORNERS, Chart
from expfam_runtime.interop.plotting.scene import Points, Scene

_NODES = 200
# Up to this many whole numbers along each axis get a disc each.
_MOST_DISCS = 30
# More dots than this hide each other, and make a vector file slow to open.
_MOST_DOTS = 20_000
# The shares of the mass inside a member's contours, and inside a mixture's shades.
_CONTOURS = (0.9, 0.5)
_SHADES = (0.99, 0.9, 0.7, 0.5, 0.25)


def draw_plane(ax: Any, scene: Scene) -> None:
    """Draw the scene on Cartesian axes."""
    chart, window = scene.chart, scene.window()
    if chart.triangle:
        window = np.transpose(chart.ends).astype(float)
    if chart.integer and np.ptp(window, axis=0).max() < _MOST_DISCS:
        _discs(ax, scene, window)
    else:
        _contours(ax, scene, window)
    if chart.triangle:
        ax.fill(*CORNERS.T, fill=False, linewidth=0.8)
        for name, corner, shift in zip(chart.corners, CORNERS, (-16, -16, 9), strict=True):
            ax.annotate(name, corner, (0, shift), textcoords="offset points", ha="center")
        ax.set(aspect="equal", xlim=(-0.08, 1.08), ylim=(-0.1, 0.97))
        ax.set_axis_off()
    else:
        ax.set(xlabel=chart.labels[0], ylabel=chart.labels[1])


def _on_paper(chart: Chart, places: Array) -> Array:
    """The horizontal and the vertical positions, along the first axis."""
    if chart.triangle:
        places = CORNERS[2] + places / chart.triangle @ (CORNERS[:2] - CORNERS[2])
    return np.moveaxis(places, -1, 0)


def _mesh(chart: Chart, box: Array) -> Array:
    """The centres of a grid of cells, which miss any pole at an edge; or whole numbers."""
    axes = box[0] + (box[1] - box[0]) * (np.arange(_NODES)[:, None] + 0.5) / _NODES
    lines = map(np.unique, (axes.round() if chart.integer else axes).T)
    return np.stack(np.meshgrid(*lines), axis=-1)


def _surface(
    chart: Chart, density: Callable[[Array], Array], box: Array, masses: tuple[float, ...]
) -> tuple[Array, Array, Array]:
    """A grid on the paper, the density there, and the heights above which these masses lie."""
    mesh = _mesh(chart, box)
    heights = density(mesh.reshape(-1, 2)).reshape(mesh.shape[:2])
    heights[np.isinf(heights)] = 0
    ranked = np.sort(heights, axis=None)[::-1]
    running = np.cumsum(ranked)
    levels = ranked[np.searchsorted(running, np.multiply(masses, running[-1]))]
    return _on_paper(chart, mesh), heights, np.unique(levels)


def _contours(ax: Any, scene: Scene, window: Array) -> None:
    chart, total = scene.chart, scene.total
    if total is not None:
        paper, heights, levels = _surface(
            chart, lambda u: total.pdf(chart.embed(u)), window, _SHADES
        )
        shades = [str(0.95 - 0.06 * i) for i in range(len(levels))]
        ax.contourf(*paper, heights, [*levels, 2 * heights.max() or 1], colors=shades, zorder=0.5)
        ax.fill([], [], color=shades[len(shades) // 2], label="mixture")
    if scene.data is not None:
        seen, label = scene.data.within(window)
        picks = np.random.default_rng(0).permutation(len(seen.shares))[:_MOST_DOTS]
        area = np.clip(3000 / len(picks), 0.5, 10) * seen.shares[picks] / seen.shares.mean()
        paper = _on_paper(chart, seen.places[picks])
        ax.scatter(*paper, s=area, color="0.3", linewidths=0, label=label)
    for layer in scene.layers:
        (key,) = ax.plot([], [], **layer.style)
        box = scene.padded([layer.window()])
        paper, heights, levels = _surface(chart, layer.density, box, _CONTOURS)
        if min(heights.shape) > 1:
            style = {"colors": [key.get_color()], "linewidths": key.get_linewidth()}
            ax.contour(*paper, heights, levels, **style)
    if not chart.triangle and (window[0] < window[1]).all():
        ax.set(xlim=window[:, 0], ylim=window[:, 1])


def _discs(ax: Any, scene: Scene, window: Array) -> None:
    """Rings for the model and discs for the data, with areas in proportion to probability."""
    chart, places = scene.chart, _mesh(scene.chart, window).reshape(-1, 2)
    rings = [(layer.density(places), layer.style) for layer in scene.layers]
    if scene.total is not None:
        rings.insert(0, (scene.total.pdf(chart.embed(places)), {"color": "k", "label": "mixture"}))
    largest = max(masses.max() for masses, _ in rings)
    tally = None
    if scene.data is not None:
        seen, label = scene.data.within(window)
        distinct, which = np.unique(seen.places, axis=0, return_inverse=True)
        tally = Points(distinct, np.bincount(which.reshape(-1), seen.shares).astype(float))
        largest = max(largest, tally.shares.max())
    # The largest fills its cell, on axes some 240 points across.
    scale = (240 / (np.ptp(window, axis=0).max() + 3)) ** 2 / largest
    if tally is not None:
        paper = _on_paper(chart, tally.places)
        ax.scatter(*paper, s=scale * tally.shares, color="0.8", linewidths=0)
        ax.plot([], [], "o", color="0.8", label=label)
    for masses, style in rings:
        (key,) = ax.plot([], [], "o", fillstyle="none", **style)
        shown = scale * masses > 1
        paper = _on_paper(chart, places[shown])
        ax.scatter(*paper, s=scale * masses[shown], facecolors="none", edgecolors=key.get_color())
    for axis in (ax.xaxis, ax.yaxis):
        axis.get_major_locator().set_params(integer=True)
