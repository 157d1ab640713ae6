"""Arithmetics of rising precision, in any of which a formula can run."""

from expfam_runtime.arithmetic.arb.arithmetic import arbitrary
from expfam_runtime.arithmetic.balls.arithmetic import BALLS, trapping
from expfam_runtime.arithmetic.doubled.arithmetic import DOUBLED
from expfam_runtime.arithmetic.floats import FLOATS
from expfam_runtime.arithmetic.interface import Arithmetic, Array, Rung, Value

__all__ = [
    "BALLS",
    "DOUBLED",
    "FLOATS",
    "Arithmetic",
    "Array",
    "Rung",
    "Value",
    "arbitrary",
    "trapping",
]
