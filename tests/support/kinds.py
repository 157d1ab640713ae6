"""The kinds of parameter that the families have, each drawn from ordinary to extreme."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np


class Level(IntEnum):
    """How far parameters stray from 1."""

    ORDINARY = 0
    WIDE = 1
    EXTREME = 2


def _scaled(value, step, rng):
    return value * (1 + step * rng.uniform(-1, 1, np.shape(value)))


@dataclass(frozen=True)
class Kind:
    """A kind of parameter: `draw(rng, level, d)`, `nudge(value, step, rng)` and its edges."""

    draw: Callable
    nudge: Callable = _scaled
    limits: tuple = ()  # values, or functions of a value, that make a limit member
    invalid: tuple = (0.0, -1.0)  # likewise, outside the domain; NaN and infinity always are


def _decades(*ranges):
    return lambda rng, level, d: 10 ** rng.uniform(*ranges[level])


def _signed(draw):
    return lambda rng, level, d: rng.choice([-1, 1]) * draw(rng, level, d)


def _vector(kind):
    def draw(rng, level, d):
        return np.array([kind.draw(rng, level, d) for _ in range(d)])

    return Kind(draw, invalid=tuple(lambda v, b=bad: np.r_[v[:-1], b] for bad in kind.invalid))


def _probability(smallest):
    def draw(rng, level, d):
        if level == Level.ORDINARY:
            return rng.uniform(0.15, 0.85)
        near_one = 1 - 10 ** -rng.uniform(1, 7 * level)
        near_half = 0.5 + rng.uniform(-1, 1) * 10 ** -rng.uniform(1, 7 * level)
        return rng.choice([10 ** -rng.uniform(1, smallest * level / 2), near_one, near_half])

    return draw


def _nudge_probability(value, step, rng):
    return value + min(value, 1 - value) * step * rng.uniform(-1, 1)


def on_simplex(weights):
    """Proportions that are positive multiples of 2^-53, so that they add up to exactly 1."""
    units = np.maximum(np.round(weights / weights.sum() * 2.0**53), 1).astype(np.int64)
    units[units.argmax()] += 2**53 - units.sum()
    return units / 2.0**53


def unit(vector):
    return vector / np.linalg.norm(vector)


def _definite(rng, level, d):
    """Well-conditioned correlations, on scales that differ by up to 10^16."""
    factor = rng.normal(size=(d, 2 * d + 2))
    scales = 10 ** rng.uniform(-1, 1, d)
    return symmetric(factor @ factor.T / (2 * d + 2) * np.outer(scales, scales) ** (4 * level))


def symmetric(matrix):
    return (matrix + matrix.T) / 2


def _tilt(rng, level, d):
    if level == Level.ORDINARY:
        return rng.uniform(-1, 1)
    small = 10 ** -rng.uniform(1, 6 * level)
    return rng.choice([-1, 1]) * rng.choice([small, np.pi / 2 - small])


SCALE = Kind(_decades((-0.4, 0.6), (-9, 9), (-140, 140)))
VARIANCE = Kind(_decades((-0.4, 0.6), (-9, 9), (-30, 30)))
SHAPE = Kind(_decades((0, 0.9), (-2, 8), (-8, 14)))
TAIL = Kind(_decades((0.7, 1.1), (-1, 6), (-8, 14)))  # ordinary members have four moments
POWER = Kind(_decades((0, 0.6), (-1, 1.5), (-1.5, 4)))
LOCATION = Kind(_signed(_decades((-1, 0.4), (-3, 9), (-20, 15))), invalid=())
LOG_LOCATION = Kind(_signed(_decades((-1, 0), (-3, 1.3), (-20, 2.5))), invalid=())
LOG_VARIANCE = Kind(_decades((-1, -0.3), (-8, 1), (-20, 3)))
RATE = Kind(_decades((0, 1.2), (-8, 8), (-30, 15)), limits=(0.0,), invalid=(-1.0,))
CONCENTRATION = Kind(_decades((0, 1), (-4, 5), (-20, 14)), limits=(0.0,), invalid=(-1.0,))
TRIALS = Kind(
    lambda rng, level, d: int(10 ** rng.uniform(*((0.7, 1.4), (0, 7), (5, 15))[level])),
    invalid=(-1, 2.5),
)
PROBABILITY = Kind(_probability(30), _nudge_probability, (0.0, 1.0), (-0.1, 1.1))
SUCCESS = Kind(_probability(12), _nudge_probability, (1.0,), (0.0, 1.1))
RATIO = Kind(_probability(30), _nudge_probability, (0.0,), (-0.1, 1.0))
OPEN_PROBABILITY = Kind(_probability(30), _nudge_probability, (), (0.0, 1.0))
ANGLE = Kind(lambda rng, level, d: rng.uniform(-3, 3), invalid=())
TILT = Kind(_tilt, lambda v, step, rng: v * (1 - step * rng.random()), invalid=(-2.0, 1.6))
DF = Kind(
    lambda rng, level, d: d - 1 + _decades((0.9, 1.2), (-1, 7), (-6, 13))(rng, level, d),
    lambda v, step, rng: v * (1 + step * rng.random()),
    invalid=(0.5, -1.0),
)
SIMPLEX = Kind(
    lambda rng, level, d: on_simplex(10 ** rng.uniform(0, (0.6, 6, 14)[level], d)),
    lambda v, step, rng: on_simplex(_scaled(v, step, rng)),
    limits=(lambda v: np.r_[0, on_simplex(v[1:])], lambda v: np.r_[on_simplex(v[:-1]), 0]),
    invalid=(lambda v: v / 2, lambda v: np.r_[-1, v[1] + v[0] + 1, v[2:]]),
)
SPHERE = Kind(
    lambda rng, level, d: unit(rng.normal(size=d)),
    lambda v, step, rng: unit(_scaled(v, step, rng)),
    invalid=(lambda v: 2 * v, lambda v: 0 * v),
)
DEFINITE = Kind(
    _definite,
    lambda v, step, rng: symmetric(_scaled(v, step, rng)),
    invalid=(lambda v: -v, lambda v: np.ones_like(v), lambda v: v + np.triu(np.ones_like(v), 1)),
)
COUNT_RATE = Kind(_decades((0.2, 0.9), (-8, 8), (-30, 15)))
EXPOSURE = Kind(_decades((-0.4, 0.4), (-3, 3), (-12, 0)))
INFLATION = Kind(_probability(30), _nudge_probability, invalid=(-1.0, 1.0))
PHASOR_PART = Kind(_signed(_decades((-0.2, 0.8), (-4, 5), (-20, 14))), invalid=())
AXIAL = Kind(_signed(_decades((0, 1), (-4, 4), (-20, 9))), invalid=())
SHARES = Kind(
    lambda rng, level, d: SIMPLEX.draw(rng, level, d + 1)[:-1],
    lambda v, step, rng: v * (1 - step * rng.random(len(v))),
    limits=(lambda v: np.r_[0, v[1:]],),
    invalid=(lambda v: v + 0.5, lambda v: -v),
)
LENGTH = Kind(lambda rng, level, d: d, invalid=(1, 2.5))
# For families whose oracles add up their terms one by one, so that those stay few.
COEFFICIENT = Kind(_signed(_decades((-1, -0.3), (-3, 0.3), (-9, 0.5))), invalid=())
WELLS = Kind(lambda rng, level, d: rng.uniform(*((1, 2), (-3, 6), (-10, 40))[level]), invalid=())
WALL = Kind(_decades((-0.2, 0.2), (-0.5, 2), (-0.5, 6)))
DECAY = Kind(_decades((-0.7, -0.2), (-2, 2), (-6, 3)))
TERM_RATIO = Kind(_decades((0.5, 1), (-2, 1.5), (-6, 2)))
DISPERSION = Kind(_decades((0, 0.2), (-0.2, 0.6), (-0.15, 1)))
LOCATIONS, VARIANCES, SHAPES = _vector(LOCATION), _vector(VARIANCE), _vector(SHAPE)
ROW_DEFINITE = replace(DEFINITE, draw=lambda rng, level, d: _definite(rng, level, 2))
# Each part of a pseudo-variance is within 0.7 of a variance above 1, so that any two go together.
ABOVE_ONE = Kind(_decades((0.1, 0.6), (0.1, 9), (0.1, 30)))
PSEUDO = Kind(_signed(_decades((-1, -0.2), (-6, -0.2), (-30, -0.2))), invalid=(1e40,))


def two_rows(kind):
    return Kind(
        lambda rng, level, d: np.array([kind.draw(rng, level, d) for _ in range(2)]),
        invalid=tuple(lambda m, bad=bad: np.array([m[0], bad(m[1])]) for bad in kind.invalid),
    )
