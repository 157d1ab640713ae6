"""The operations of formulas, and random draws, on PyTorch's tensors."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np
import torch

from expfam_runtime.arithmetic import Value
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.interop.frameworks.arithmetic import TensorArithmetic

_PLAIN = (torch.Tensor, torch.nn.Parameter)
is_transformed = torch._C._functorch.is_functorch_wrapped_tensor


def is_concrete(x: Value) -> bool:
    """Whether a tensor has values of its own, which no trace or transform stands in for."""
    return type(x) in _PLAIN and not (x.is_meta or is_transformed(x) or _is_tracing())


def _is_tracing() -> bool:
    mode = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY)
    return mode is not None or torch._C._is_tracing()


class TorchArithmetic(TensorArithmetic):
    """PyTorch's tensors of one dtype and device. Only eager ones on the CPU are ever read."""

    ops, special = torch, torch.special

    def __init__(self, dtype: Any, device: Any) -> None:
        self._device = device
        super().__init__(dtype, torch.finfo(dtype))

    def tensor(self, value: Any) -> Value:
        if isinstance(value, torch.Tensor):
            return value if value.dtype is self.dtype else value.to(self.dtype)
        if isinstance(value, np.ndarray) and value.ndim:
            return (
                torch.tensor(value.tolist(), dtype=self.dtype).reshape(value.shape).to(self._device)
            )
        return (
            None
            if value is None
            else torch.full((), float(value), dtype=self.dtype, device=self._device)
        )

    def detach(self, x: Value) -> Value:
        return x.detach()

    def visible(self, x: Value) -> bool:
        return bool(x.is_cpu and is_concrete(x))

    def surely(self, x: Value, above: float = -math.inf, below: float = math.inf) -> bool:
        if not self.visible(x):
            return False
        if x.numel() < 2:
            return bool(x.numel() == 0 or above < x.item() < below)
        least, greatest = torch.aminmax(x.detach())
        return bool(above < least.item() and greatest.item() < below)

    def arange(self, n: int, whole: bool = False) -> Value:
        return torch.arange(n, dtype=torch.int64 if whole else self.dtype, device=self._device)

    def factor(self, matrix: Value) -> Value:
        lower, failure = torch.linalg.cholesky_ex(matrix)
        if self.visible(failure) and not failure.any():
            return lower
        return torch.where(failure[..., None, None] == 0, lower, math.nan)

    def solve_lower(self, lower: Value, right: Value) -> Value:
        return torch.linalg.solve_triangular(lower, right, upper=False)


@cache
def arithmetic_of(dtype: Any, device: Any) -> TorchArithmetic:
    """The arithmetic for tensors of a dtype and a device."""
    # Half precision has too few digits for these formulas, and lacks their special functions.
    return TorchArithmetic(torch.promote_types(dtype, torch.float32), device)  # type: ignore[abstract]


class Source:
    """PyTorch's global generator for a device."""

    def __init__(self, dtype: Any, device: Any) -> None:
        self._kind = {"dtype": dtype, "device": device}

    def uniform(self, shape: Shape) -> Value:
        return torch.rand(shape, **self._kind)

    def normal(self, shape: Shape) -> Value:
        return torch.randn(shape, **self._kind)

    def gamma(self, a: Value) -> Value:
        # PyTorch may lack a rule for this or `binomial` on the meta device, which has only shapes.
        return a if a.is_meta else torch._standard_gamma(a)

    def poisson(self, rate: Value) -> Value:
        return torch.poisson(rate)

    def binomial(self, n: Value, p: Value) -> Value:
        return n * p if n.is_meta else torch.binomial(n, p)
