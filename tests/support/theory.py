"""Independent routes to divergences and information, and users' families to try them on."""

import importlib.util
import sys
from functools import cache
from pathlib import Path

import mpmath as mp
import numpy as np

import expfam as ef
from expfam_generator.card.load import load_card
from expfam_generator.derive import derive
from expfam_generator.emit.module import emit_module
from expfam_generator.verify.card import vetted
from expfam_runtime.arithmetic import arbitrary

from . import oracles

EXAMPLES = Path(__file__).parents[1] / "cards/examples"


@cache
def user_family(card, probed=False):
    """The class of a card, given as a path or as the stem of an example, without verifying it."""
    loaded = load_card(EXAMPLES / f"{card}.yaml" if isinstance(card, str) else card)
    name = f"user_{loaded.name}"
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None))
    sys.modules[name] = module
    derivation = vetted(derive(loaded)) if probed else derive(loaded)
    exec(emit_module(derivation), vars(module))
    return getattr(module, loaded.name)


def _precise(value):
    """An Arb value as mpmath numbers."""
    return np.frompyfunc(lambda x: mp.mpf(tuple(map(int, x.mid().man_exp()))), 1, 1)(value.data)


def between(name, p, q, alpha):
    """The parameters, to 130 digits, of the member at alpha theta(p) + (1 - alpha) theta(q)."""
    definition = ef.FAMILIES[name].definition
    with arbitrary(1000) as xp, mp.workdps(oracles.DIGITS):
        sides = [{key: xp.number(np.float64(v)) for key, v in side.items()} for side in (p, q)]
        a, b = (definition.source_to_natural.within(xp, side) for side in sides)
        theta = [y + (x - y) * float(alpha) for x, y in zip(a, b, strict=True)]
        values = sides[0] | dict(zip(definition.theta, theta, strict=True))
        source = map(_precise, definition.natural_to_source.within(xp, values))
        return p | dict(zip(definition.parameters, source, strict=True))


def sides(name, p, q, alpha):
    """KL(m || p) and KL(m || q) from the oracles, for the member m `between` them.

    alpha times the first plus 1 - alpha times the second is -log integral p**alpha q**(1 - alpha)
    for the right m, and something else for any other.
    """
    m = between(name, p, q, alpha)
    with mp.workdps(oracles.DIGITS):
        middle, *ends = (
            oracles.ORACLES[name](**{key: oracles.exact(v) for key, v in side.items()})
            for side in (m, p, q)
        )
        return [middle.kl(end) for end in ends]


def renyi(name, p, q, alpha):
    """The Rényi divergence of an order other than 1, where it is finite."""
    to_p, to_q = sides(name, p, q, alpha)
    with mp.workdps(oracles.DIGITS):
        return float(alpha * to_p / (1 - mp.mpf(alpha)) + to_q)


def assert_digits(got, expected, digits=10):
    """Every entry is right to so many digits; zeros and infinities exactly."""
    np.testing.assert_allclose(got, expected, rtol=10.0**-digits, atol=0, equal_nan=False)
    assert np.shape(got) == np.shape(expected)
