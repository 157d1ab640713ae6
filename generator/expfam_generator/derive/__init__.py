"""Derive a family's formulas from F, t, k and the map to natural parameters."""

from expfam_generator.derive.formulas import derive

__all__ = ["derive"]
