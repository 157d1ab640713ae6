"""The precisions that are tried in turn, in bits, and the arithmetic of each."""

from collections.abc import Iterator
from contextlib import contextmanager

from expfam_runtime.arithmetic import BALLS, DOUBLED, Rung, arbitrary, trapping

#: Float64, double-double, and then Arb. `HIGH` holds a variance of one unit in the last place
#: (106 + 37 bits). `HIGHER` settles a true 0 among terms of ordinary size (2**-1074 and a margin),
#: and `HIGHEST` does so among terms at the top of float64's range, or under a square root.
PRECISIONS = SINGLE, DOUBLE, HIGH, HIGHER, HIGHEST = BALLS.bits, DOUBLED.bits, 320, 1280, 4096
#: Those for a pass over data. Arb's time goes on each row, and hardly depends on the precision.
PASSES = tuple(bits for bits in PRECISIONS if bits != HIGHER)
#: The arithmetics that can be compiled.
RUNGS = {SINGLE: BALLS, DOUBLE: DOUBLED}
# A formula costs about a millisecond of NumPy calls in double-double, and 15 microseconds a number
# in Arb.
_FEW = 64


def above_float64(count: float) -> tuple[int, ...]:
    """Return the precisions that are worth trying on this many numbers, without the compiler."""
    return PRECISIONS[2 if count <= _FEW else 1 :]


@contextmanager
def arithmetic(bits: int) -> Iterator[Rung]:
    """Enter the bounded arithmetic of a precision."""
    if bits > DOUBLE:
        with arbitrary(bits) as xp:
            yield xp
    else:
        with trapping():
            yield RUNGS[bits]
