"""Pictures of two coordinates: the contours that enclose given shares of each member's mass."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise, product

from expfam_generator.reference.evaluate import Number
from expfam_generator.typeset.plot.canvas import PLOT_HEIGHT, PLOT_WIDTH, Canvas
from expfam_generator.typeset.plot.charts import Interval
from expfam_generator.typeset.plot.survey import Density, quantiles, snapped

_SHARES = (0.5, 0.9)
_NODES = 25

Path = list[tuple[Number, Number]]
_Edge = tuple[int, int]


def contours(densities: Sequence[Density]) -> Canvas | None:
    """Two contours for each member."""
    paths = [_paths(density) for density in densities]
    points = [point for member in paths for path in member for point in path]
    if not points:
        return None
    chart = densities[0].chart
    windows = []
    for axis, values in enumerate(zip(*points, strict=True)):
        margin = (max(values) - min(values)) / 20
        window = (min(values) - margin, max(values) + margin)
        windows.append(snapped(window, [density.bounds[axis] for density in densities]))
    if chart.isometric:
        windows = _to_scale(windows)
    canvas = Canvas(windows[0], windows[1], chart.labels[0], chart.labels[1])
    if chart.triangle:
        total = densities[0].bounds[0][1]
        canvas.border([(0, total), (total, 0)])
    shares = " and ".join(rf"{100 * share:.0f}\%" for share in _SHARES)
    canvas.remark = rf"\text{{contours hold {shares}}}"
    for index, member in enumerate(paths):
        for path in member:
            canvas.line(index, path)
    return canvas


def _to_scale(windows: Sequence[Interval]) -> list[Interval]:
    """Both windows, one of them widened so that a circle is drawn as a circle."""
    pairs = list(zip(windows, (PLOT_WIDTH, PLOT_HEIGHT), strict=True))
    unit = max((end - start) / size for (start, end), size in pairs)
    return [((a + b - unit * size) / 2, (a + b + unit * size) / 2) for (a, b), size in pairs]


def _paths(density: Density) -> list[Path]:
    coarse = density.grid(density.box, _NODES)
    ranked = sorted(coarse, key=lambda node: -node[1])
    levels = quantiles([node[1] for node in ranked], [node[2] for node in ranked], *_SHARES)
    # The contours lie in a small part of the box, which gets a grid of its own.
    inside = [divmod(index, _NODES) for index, node in enumerate(coarse) if node[1] >= levels[-1]]
    box = []
    for (start, end), indices in zip(density.box, zip(*inside, strict=True), strict=True):
        step = (end - start) / (_NODES - 1)
        box.append((start + step * (min(indices) - 1.5), start + step * (max(indices) + 1.5)))
    fine = density.grid(box, _NODES)
    points, logs = [node[0] for node in fine], [node[1] for node in fine]
    return [_rounded(path) for level in levels for path in _level_set(points, logs, level)]


def _level_set(
    points: Sequence[Sequence[Number]], logs: Sequence[Number], level: Number
) -> list[Path]:
    """Marching squares: join the crossings on each cell's edges, then follow the joins."""
    joins: dict[_Edge, list[_Edge]] = defaultdict(list)
    for i, j in product(range(_NODES - 1), repeat=2):
        a, b, c, d = (i * _NODES + j + offset for offset in (0, 1, _NODES + 1, _NODES))
        edges = [(a, b), (b, c), (d, c), (a, d)]
        crossed = [(u, v) for u, v in edges if (logs[u] > level) != (logs[v] > level)]
        for first, second in zip(crossed[::2], crossed[1::2], strict=True):
            joins[first].append(second)
            joins[second].append(first)

    def crossing(edge: _Edge) -> tuple[Number, Number]:
        high, low = sorted(edge, key=lambda node: -logs[node])
        share = (logs[high] - level) / (logs[high] - logs[low])
        x, y = (u + share * (v - u) for u, v in zip(points[high], points[low], strict=True))
        return x, y

    paths = []
    for start in sorted(joins, key=lambda edge: len(joins[edge])):  # loose ends first
        edges = [start]
        while joins[edges[-1]]:
            following = joins[edges[-1]].pop()
            joins[following].remove(edges[-1])
            edges.append(following)
        if len(edges) > 2:
            paths.append([crossing(edge) for edge in edges])
    return paths


def _rounded(path: Path) -> Path:
    """Chaikin's corner cutting, which hides the grid."""
    cut = [
        (x0 + (x1 - x0) * share, y0 + (y1 - y0) * share)
        for (x0, y0), (x1, y1) in pairwise(path)
        for share in (0.25, 0.75)
    ]
    return [*cut, cut[0]] if path[0] == path[-1] else [path[0], *cut, path[-1]]
