"""Polynomial evaluation with one allocation."""

from collections.abc import Sequence
from typing import Any


def horner(coefficients: Sequence[Any], x: Any) -> Any:
    """Evaluate a polynomial, highest power first, in place in one fresh array."""
    if len(coefficients) == 1:
        return coefficients[0]
    result = coefficients[0] * x
    for coefficient in coefficients[1:-1]:
        result += coefficient
        result *= x
    result += coefficients[-1]
    return result
