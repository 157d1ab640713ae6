"""Distribution functions and quantiles of one member."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import stats

from benchmarks.harness import Case, Settings, Suite, close
from benchmarks.members import members
from benchmarks.peers import with_scipy

# SciPy finds some quantiles by a search that stops at eight digits.
_AGREE = close(1e-7)
# Its default search takes milliseconds a point, so a long list would take hours.
_SEARCHED_POINTS = 100


def _cases(settings: Settings) -> Iterator[Case]:
    for member in members(settings):
        built = member.family(**member.values)
        if member.name not in with_scipy.CALLS or built.event_shape:
            continue
        name, convert = with_scipy.CALLS[member.name]
        distribution = getattr(stats, name)
        if name == "vonmises":  # SciPy counts the angle from another point.
            continue
        frozen = distribution(**convert(**member.values))
        searches = type(distribution)._ppf in (stats.rv_continuous._ppf, stats.rv_discrete._ppf)
        for count in settings.either((100, 200_000), (100, 5_000)):
            if searches and count > _SEARCHED_POINTS:
                continue
            levels = np.random.default_rng(0).random(count)
            for method, points in (("cdf", member.data(count)), ("ppf", levels)):
                ours, theirs = (partial(getattr(law, method), points) for law in (built, frozen))
                label = f"{method}, {count:,} points"
                yield Case(member.name, label, ours, {with_scipy.CLASSIC: theirs}, _AGREE)


SUITE = Suite(
    "distribution", "`cdf` and `ppf` beside those of SciPy's frozen distribution.", _cases
)
