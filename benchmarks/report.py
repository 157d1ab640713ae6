"""The results as one Markdown table and one chart."""

import math
import platform
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from importlib import metadata
from pathlib import Path
from statistics import geometric_mean

from benchmarks.harness import OURS, Result, Settings
from expfam_runtime.parallel.blocks import thread_count

_PACKAGES = ("numpy", "scipy", "torch", "jax", "scikit-learn", "pomegranate")
_PREFIXES = {-3: "n", -2: "µ", -1: "m", 0: "", 1: "k", 2: "M", 3: "G"}
# Work that fewer families share is pooled with the rest of its suite in the chart.
_OWN_STRIP = 8


def quantity(value: float, unit: str) -> str:
    """A time or a size to three digits, with its SI prefix."""
    value = float(f"{value:.3g}")
    power = min(max(math.floor(math.log10(value) / 3), -3), 3) if value > 0 else 0
    return f"{value / 1000**power:.3g} {_PREFIXES[power]}{unit}"


def times(ratio: float | None) -> str:
    """A ratio to three digits, or nothing."""
    return "" if ratio is None else f"{float(f'{ratio:.3g}'):g}×"


def markdown(results: Sequence[Result], settings: Settings) -> str:
    """The table, with the geometric means after each suite, and then the methods."""
    peers = list(dict.fromkeys(name for result in results for name in result.peers))
    apart = list(dict.fromkeys(name for result in results for name in result.apart))
    head = ["suite", "family", "work", OURS, *peers, "best peer / ours"]
    head += [column for name in apart for column in (name, f"{name} / ours")]
    rows = [head, ["---"] * 3 + ["---:"] * (len(head) - 3)]
    suites = _grouped(results, lambda result: result.suite.name)
    for name, members in suites.items():
        rows += [_row(result, peers, apart) for result in members]
        labels = _grouped(members, lambda result: result.label)
        groups = {label: group for label, group in labels.items() if 1 < len(group) < len(members)}
        for label, group in {**groups, "all": members}.items():
            means = [_mean(result.ratio for result in group)]
            for other in apart:
                means += ["", _mean(_ratio_apart(result, other) for result in group)]
            rows.append([name, "**geometric mean**", label, "", *[""] * len(peers), *means])
    lines = [
        "# Speed",
        "",
        f"{_machine()}.{' Quick mode: small inputs and few repeats.' if settings.quick else ''}",
        "Times are the best of interleaved repeats. Above 1×, expfam is ahead.",
        "",
        *(f"| {' | '.join(row)} |" for row in rows),
        "",
        *(f"- **{name}**: {members[0].suite.method}" for name, members in suites.items()),
    ]
    return "\n".join(lines) + "\n"


def chart(results: Sequence[Result], path: Path) -> None:
    """A strip for each kind of work: a dot for each case, and a bar at their geometric mean."""
    from matplotlib.figure import Figure

    timed = [result for result in results if result.ratio and result.suite.unit == "s"]
    counts = Counter((result.suite.name, result.label) for result in timed)

    def strip(result: Result) -> str:
        name, label = result.suite.name, result.label
        if counts[name, label] >= _OWN_STRIP:
            return f"{name}: {label}"
        others = any(suite == name and n >= _OWN_STRIP for (suite, _), n in counts.items())
        return f"{name}: other work" if others else name

    strips = _grouped(timed, strip)
    figure = Figure(figsize=(9, 1.4 + 0.36 * len(strips)), layout="constrained")
    axes = figure.subplots()
    for place, members in enumerate(strips.values()):
        ratios = [(result.ratio, result.family) for result in members if result.ratio]
        values = [ratio for ratio, _ in ratios]
        axes.plot(values, [place] * len(values), "o", color="tab:blue", alpha=0.4)
        axes.plot(geometric_mean(values), place, "|", color="black", markersize=16, mew=2)
        least, worst = min(ratios)
        axes.text(least, place - 0.2, worst, fontsize=7, ha="center")
    axes.axvline(1, color="tab:red", linewidth=1)
    axes.set_yticks(range(len(strips)), list(strips))
    axes.set(xscale="log", ylim=(len(strips) - 0.4, -0.7), xmargin=0.1)
    axes.set_xlabel("best peer / expfam (dots: cases; bars: geometric means)")
    axes.grid(axis="x", alpha=0.3)
    figure.savefig(path, dpi=130)


def _grouped(results: Iterable[Result], key: Callable[[Result], str]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups


def _row(result: Result, peers: Sequence[str], apart: Sequence[str]) -> list[str]:
    costs = {OURS: result.ours, **result.peers, **result.apart}
    cells = {name: quantity(cost, result.suite.unit) for name, cost in costs.items()}
    row = [result.suite.name, result.family, result.label]
    row += [cells.get(name, "") for name in (OURS, *peers)]
    differing = [f"({name} gave another answer)" for name in result.differing]
    row.append(" ".join([times(result.ratio), *differing]))
    for name in apart:
        row += [cells.get(name, ""), times(_ratio_apart(result, name))]
    return row


def _ratio_apart(result: Result, name: str) -> float | None:
    return result.apart[name] / result.ours if name in result.apart else None


def _mean(ratios: Iterable[float | None]) -> str:
    known = [ratio for ratio in ratios if ratio]
    return f"**{times(geometric_mean(known))}**" if known else ""


def _machine() -> str:
    parts = [f"{platform.machine()}, {thread_count()} cores", f"Python {platform.python_version()}"]
    for package in _PACKAGES:
        parts += [f"{package} {found.version}" for found in metadata.distributions(name=package)]
    return ", ".join(parts)
