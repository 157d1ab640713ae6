"""The sweep in PyTorch or JAX, beside `torch.distributions`: the `--framework` option."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

import expfam as ef
from benchmarks.accuracy import peers, report, sweep

OPERATIONS = ("logpdf", "kl", "entropy")
TOLERANCES = {"float64": 1e-10, "float32": 1e-5}


def _answer(framework: str, dtype: str, case: Any) -> float:
    library = import_module(framework)
    if framework == "jax":
        library.config.update("jax_enable_x64", True)
    family = ef.FAMILIES[case.name]
    wrapped = import_module(f"expfam.{framework}").wrap(family)
    kind = getattr(library, dtype) if framework == "torch" else dtype
    p = wrapped.from_member(family(**case.parameters), dtype=kind)
    if case.operation == "kl":
        return float(p.kl_divergence(wrapped.from_member(family(**case.argument), dtype=kind)))
    return float(
        p.entropy() if case.argument is None else p.log_prob(np.array(case.argument, dtype))
    )


def _in_float32(pairs: Sequence[tuple[Any, Any]]) -> Iterator[tuple[Any, Any]]:
    """The cases with their inputs rounded, less those that float32 cannot ask or answer."""

    def rounded(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: v if key == "d" else rounded(v) for key, v in value.items()}
        if value is None or not all(1e-30 < abs(v) < 1e30 for v in np.ravel(value) if v):
            return None
        return np.asarray(value, np.float32).astype(float)[()]

    for case, _ in pairs:
        new = replace(case, parameters=rounded(case.parameters), argument=rounded(case.argument))
        try:
            if (new.argument is None) != (case.argument is None):
                continue
            # Rounding takes a point off a simplex, so only expfam's own members say what is meant.
            expected = sweep.answer(ef, new)
        except (TypeError, ValueError):
            continue
        if expected == 0 or 1e-30 < abs(expected) < 1e30:
            yield new, expected


def _error(answer: Callable[[Any], Any], case: Any, expected: Any) -> float | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return float(sweep.error(answer(case), expected))
    except NotImplementedError:
        return None
    except Exception:
        return math.inf


def markdown(framework: str, dtype: str, families: Sequence[str], rounds: int) -> str:
    """Score a framework on each family. The peer is compared on the cases that it can be asked."""
    import torch

    ours = lambda case: _answer(framework, dtype, case)  # noqa: E731
    theirs = lambda case: peers.with_torch(case, getattr(torch, dtype))  # noqa: E731
    tolerance, rows = TOLERANCES[dtype], []
    for name in families:
        for operation in OPERATIONS:
            pairs = sweep.cases(name, operation, rounds)
            for pair in pairs if dtype == "float64" else _in_float32(pairs):
                found = _error(ours, *pair)
                rows.append(
                    (name, operation, math.inf if found is None else found, _error(theirs, *pair))
                )

    def cells(chosen: Sequence[tuple[str, str, float, float | None]]) -> list[str]:
        shared = [(a, b) for *_, a, b in chosen if b is not None]
        columns = [[row[2] for row in chosen], [a for a, _ in shared], [b for _, b in shared]]
        return [report.score(errors, tolerance) for errors in columns]

    head = [f"expfam.{framework}", "on the peer's cases", "torch.distributions"]
    by_operation = [[op, *cells([row for row in rows if row[1] == op])] for op in OPERATIONS]
    by_family = [[name, *cells([row for row in rows if row[0] == name])] for name in families]
    lines = [
        f"# Accuracy of expfam.{framework} in {dtype}",
        "",
        f"Cases within {tolerance:g} relative of the exact value for their {dtype} inputs, in "
        f"{rounds} rounds of the sweep. A refusal by expfam counts as a miss.",
        "",
        *report.table(["operation", *head], [*by_operation, ["**all**", *cells(rows)]]),
        "",
        *report.table(["family", *head], by_family),
    ]
    return "\n".join(lines) + "\n"
