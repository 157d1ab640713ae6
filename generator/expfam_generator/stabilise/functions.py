"""The functions that only emitted code holds. The runtime's `Arithmetic` defines each one."""

from expfam_generator.algebra.special import Special
from expfam_generator.algebra.tensors import Operation, Shape, Transparent


class Bracket(Transparent):
    """Bracket(u): a sum that is computed before it joins another, because its terms cancel."""


class LogDetGap(Operation):
    """LogDetGap(A, B, [change]): the Bregman divergence of -LogDet, from A to B."""

    result = Shape.SCALAR


def _special(name: str) -> type[Special]:
    return type(name, (Special,), {"runtime": name})


LogGap = _special("log_gap")
PowerGap = _special("power_gap")
XLogXGap = _special("xlogx_gap")
LogGammaGap = _special("lgamma_gap")
LogMvGammaGap = _special("lmvgamma_gap")

LogGammaRemainder = _special("lgamma_remainder")
DigammaRemainder = _special("digamma_remainder")
FactorialRemainder = _special("factorial_remainder")
LogGammaRemainderGap = _special("lgamma_remainder_gap")
LogMvGammaRemainder = _special("lmvgamma_remainder")
MvDigammaRemainder = _special("mvdigamma_remainder")
LogMvGammaRemainderGap = _special("lmvgamma_remainder_gap")

LogExprel = _special("log_exprel")
LogBesselRemainder = _special("log_besseli_remainder")
BesselRatioRemainder = _special("bessel_ratio_remainder")
