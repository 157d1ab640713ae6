"""The sweep's errors as a Markdown page."""

from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata

from benchmarks.accuracy import sweep
from benchmarks.accuracy.peers import LONGEST_SUM
from benchmarks.harness import OURS

#: Relative errors by family, operation and library, for the cases that the library can be asked.
Errors = Mapping[tuple[str, str, str], Sequence[float]]

_TITLES = {"logpdf": "log density", "kl": "KL", "entropy": "entropy", "fit": "MLE"}


def markdown(errors: Errors, rounds: int) -> str:
    """A table by operation, and one by family."""
    families, operations, libraries = (
        list(dict.fromkeys(key[place] for key in errors)) for place in range(3)
    )

    def cells(names: Iterable[str], asked: Sequence[str]) -> list[str]:
        pairs = [(name, operation) for name in names for operation in asked]
        pooled = {
            library: [error for pair in pairs for error in errors[*pair, library]]
            for library in libraries
        }
        return [*map(score, pooled.values()), f"{max(pooled[OURS]):.0e}"]

    versions = ", ".join(
        f"{package} {found.version}"
        for package in ("numpy", "scipy", "torch", "mpmath")
        for found in metadata.distributions(name=package)
    )
    head = [*libraries, f"worst error of {OURS}"]
    by_operation = [[_TITLES[op], *cells(families, [op])] for op in operations]
    lines = [
        "# Accuracy",
        "",
        f"Cases within {sweep.TOLERANCE:g} relative of the exact value for their float64 inputs, "
        f"from `python -m benchmarks.accuracy --rounds {rounds}` with {versions}.",
        "",
        *table(["operation", *head], [*by_operation, ["**all**", *cells(families, operations)]]),
        "",
        "The cases are seeded. They span huge and tiny parameters, large offsets, mixed scales, "
        "nearly equal members, concentrated data and limit members, so most are far from everyday "
        "use. The exact values are textbook formulas in mpmath.",
        "",
        f"A case counts for {OURS} only if it is right alone, in bulk and within a batch. A peer "
        "is asked once, and an exception counts as a miss. It is not asked about a family or an "
        f"operation that it lacks, nor for the entropy of more than {LONGEST_SUM:,} trials. "
        "Parameters reach a peer converted to its own, in float64.",
        "",
        *table(["family", *head], [[name, *cells([name], operations)] for name in families]),
    ]
    return "\n".join(lines) + "\n"


def score(errors: Sequence[float], tolerance: float = sweep.TOLERANCE) -> str:
    """How many errors are within the tolerance, of how many."""
    right = sum(error <= tolerance for error in errors)
    return f"{right} of {len(errors)}" if errors else ""


def table(head: list[str], rows: list[list[str]]) -> list[str]:
    """The lines of a Markdown table."""
    rule = ["---"] + ["---:"] * (len(head) - 1)
    return [f"| {' | '.join(row)} |" for row in (head, rule, *rows)]
