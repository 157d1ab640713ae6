"""Arithmetics of rising precision, and the ladder that picks the cheapest one that is enough."""

from expfam_runtime.numerics.acceptance import ENTRYWISE_MATRIX, ENTRYWISE_VECTOR
from expfam_runtime.numerics.arb.arithmetic import arbitrary
from expfam_runtime.numerics.arithmetic import Arithmetic, Array, Value
from expfam_runtime.numerics.balls.arithmetic import BALLS, trapping
from expfam_runtime.numerics.compiled import Accurate
from expfam_runtime.numerics.doubled.arithmetic import DOUBLED
from expfam_runtime.numerics.floats import FLOATS
from expfam_runtime.numerics.ladder import enclose, evaluate
from expfam_runtime.parallel.blocks import map_blocks, reduce_blocks, rows_per_block

__all__ = [
    "BALLS",
    "DOUBLED",
    "ENTRYWISE_MATRIX",
    "ENTRYWISE_VECTOR",
    "FLOATS",
    "Accurate",
    "Arithmetic",
    "Array",
    "Value",
    "arbitrary",
    "enclose",
    "evaluate",
    "map_blocks",
    "reduce_blocks",
    "rows_per_block",
    "trapping",
]
