"""Tables for the terminal."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from expfam_generator.outcome import Outcome


def table(rows: Sequence[Sequence[str]]) -> str:
    """Columns aligned on the left."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def verdicts(outcomes: Sequence[Outcome]) -> str:
    """A line for each card, then each refuted cell. A single card has a line for each row too."""
    summary = [("family", "result", "our formulas", "published cells")]
    for outcome in outcomes:
        ours = _tally(entry for entry in outcome.verdicts if not entry["published"])
        theirs = _tally(entry for entry in outcome.verdicts if entry["published"])
        result = "FAILED" if outcome.errors else "passed"
        summary.append((outcome.name or outcome.path.name, result, ours, theirs))
    entries = [entry for outcome in outcomes for entry in outcome.verdicts]
    sections = [_rows(entries)] if len(outcomes) == 1 and entries else []
    sections += [_refutation(entry) for entry in entries if entry["verdict"] == "refuted"]
    return "\n\n".join([*sections, table(summary)])


def _tally(entries: Iterable[Mapping[str, Any]]) -> str:
    counts = Counter(entry["verdict"] for entry in entries)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in sorted(counts)) or "-"


def _rows(entries: Sequence[Mapping[str, Any]]) -> str:
    rows = [("row", "verdict", "evidence")]
    for entry in entries:
        evidence = f"as printed in {entry['source']}" if entry["published"] else entry["method"]
        if entry.get("constant"):
            evidence += f", with C = {entry['constant']}"
        rows.append((entry["row"], entry["verdict"], evidence))
    return table(rows)


def _refutation(entry: Mapping[str, Any]) -> str:
    rows = [("  printed", entry["printed"]), ("  right", entry["right"])]
    if example := entry.get("counterexample"):
        point = ", ".join(f"{name} = {value}" for name, value in example["point"].items())
        values = f"{example['printed']} as printed, {example['right']} in truth"
        rows.append(("  at", f"{point}: {values}"))
    return f"{entry['family']}, {entry['row']}: refuted\n{table(rows)}"
