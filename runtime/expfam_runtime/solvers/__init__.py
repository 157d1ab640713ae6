"""Roots of equations that have no closed form, in any arithmetic."""

from expfam_runtime.solvers.problem import Known, Unknown
from expfam_runtime.solvers.solver import solve

__all__ = ["Known", "Unknown", "solve"]
