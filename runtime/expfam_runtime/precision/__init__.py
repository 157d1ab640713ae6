"""The ladder, which evaluates a formula in the cheapest arithmetic that proves it accurate."""

from expfam_runtime.precision.acceptance import ENTRYWISE_MATRIX, ENTRYWISE_VECTOR
from expfam_runtime.precision.compiled import Accurate
from expfam_runtime.precision.ladder import enclose, evaluate

__all__ = ["ENTRYWISE_MATRIX", "ENTRYWISE_VECTOR", "Accurate", "enclose", "evaluate"]
