"""The ways into Arb. Importing this module does not import python-flint."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Any, cast

from expfam_runtime.arithmetic.arb.precision import holding
from expfam_runtime.arithmetic.interface import Rung, Value
from expfam_runtime.arithmetic.special.table import Function
from expfam_runtime.errors import InputError

# Arb's special functions lose up to a few dozen bits of the working precision.
_GUARD_BITS = 48


@contextmanager
def arbitrary(bits: int) -> Iterator[Rung]:
    """Give the arithmetic of Arb balls with this many bits: ``with arbitrary(200) as xp``.

    One thread at a time may be inside, and contexts nest. Values outlive the context, but
    operations on them belong inside one.
    """
    if bits < 53:
        raise InputError(f"bits must be at least 53, not {bits}")
    with holding(bits):
        from expfam_runtime.arithmetic.arb.values import at_precision

        yield at_precision(bits)


def through_arb(function: Function, arguments: Sequence[Value], bits: int) -> Value:
    """Evaluate an entry of the table in Arb, for an arithmetic that has no version of its own."""
    with holding(bits + _GUARD_BITS):
        from expfam_runtime.arithmetic.arb.values import at_precision

        return at_precision(bits + _GUARD_BITS).implementation(function)(*arguments)


def holding_branches(xp: Rung) -> Rung:
    """The arithmetic for `nudged` arguments, in which a test such as x == 0 keeps its answer."""
    held: Any = copy(xp)
    # Every nudge is far below this, and every difference of floats far above.
    least = 1 / xp.number(2**1100)
    held.where_positive = lambda test, a, b: xp.where_positive(xp.number(test) - least, a, b)
    return cast(Rung, held)


def nudged(xp: Rung, argument: Value, exponent: int, drift: float) -> Value:
    """Inside `arbitrary`, move the entries 0, 1 and +-inf into the usual domains by 2**-exponent.

    Other entries move by `drift` times that, in relative terms.
    """
    from expfam_runtime.arithmetic.arb import entries

    return xp.number(argument).mapped(
        partial(entries.nudge, entries.power_of_two(-exponent), drift)
    )
