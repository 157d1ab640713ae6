"""Arithmetics of rising precision, and the ladder that picks the cheapest one that is enough."""

from expfam_runtime.numerics.arithmetic import Arithmetic, Array, Value
from expfam_runtime.numerics.blocks import map_blocks, reduce_blocks, rows_per_block

__all__ = ["Arithmetic", "Array", "Value", "map_blocks", "reduce_blocks", "rows_per_block"]
