"""Mixed tables with gaps, beside StepMix."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import expfam as ef
from benchmarks.harness import Case, Settings, Suite

# The distance from our log likelihood that counts as the same; the sampling error is about 1.
_GAP = 0.01
_MOST_STARTS = 16
_GAPS = 0.1
# Rows, components, and the columns of numbers, of four categories and of yes or no.
_TABLES = (
    (500, 3, 3, 3, 3),
    (5_000, 4, 4, 4, 4),
    (50_000, 4, 4, 4, 4),
    (5_000, 6, 10, 10, 10),
    (20_000, 4, 0, 0, 12),
)


def table(rows: int, count: int, numbers: int, categories: int, flags: int) -> tuple[Any, Any]:
    """The families of a table's columns, and its rows, whose clusters overlap."""
    rng = np.random.default_rng(0)
    members: dict[str, ef.Family] = {}
    for i in range(numbers):
        members[f"n{i}"] = ef.Normal(
            mean=rng.normal(0, 1, count), variance=rng.uniform(0.5, 2, count)
        )
    for i in range(categories):
        members[f"c{i}"] = ef.Categorical(p=rng.dirichlet(np.full(4, 2.0), count))
    for i in range(flags):
        members[f"f{i}"] = ef.Bernoulli(p=rng.uniform(0.1, 0.9, count))
    frame = ef.TableMixture(members, rng.dirichlet(np.full(count, 8.0))).sample(rows, rng)
    frame = frame.astype(float).mask(rng.uniform(size=frame.shape) < _GAPS)
    return {name: type(member) for name, member in members.items()}, frame


def stepmix(frame: Any, count: int, starts: int) -> float:
    """The log likelihood that StepMix reaches with its defaults, from so many starts."""
    from stepmix.stepmix import StepMix
    from stepmix.utils import get_mixed_descriptor

    kinds = {"n": "gaussian_diag_nan", "c": "categorical_nan", "f": "binary_nan"}
    groups = {kind: [name for name in frame if name[0] == key] for key, kind in kinds.items()}
    x, descriptor = get_mixed_descriptor(
        frame, **{k: names for k, names in groups.items() if names}
    )
    model = StepMix(count, measurement=descriptor, n_init=starts, random_state=0, progress_bar=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return float(model.fit(x).score(x) * len(x))


def _agree(fit: ef.MixtureFit, log_likelihood: float) -> bool:
    return abs(fit.log_likelihood - log_likelihood) < _GAP


def _cases(settings: Settings) -> Iterator[Case]:
    for rows, count, *widths in settings.either(_TABLES, _TABLES[:1]) * settings.wants("table"):
        columns, frame = table(rows, count, *widths)
        ours = partial(ef.fit_mixture, columns, frame, count, missing=True, progress=False)
        target, starts = ours().log_likelihood - _GAP, 1
        while starts < _MOST_STARTS and stepmix(frame, count, starts) < target:
            starts *= 2
        label = f"{rows:,} rows, {len(columns)} columns, k = {count}"
        yield Case(
            "table", label, ours, {"StepMix": partial(stepmix, frame, count, starts)}, _agree
        )


SUITE = Suite(
    "tables",
    "the default fit of a table that lacks a tenth of its entries. StepMix gets the fewest starts, "
    f"of 1, 2, 4 and so on, that bring it within {_GAP} of the same log likelihood.",
    _cases,
)
