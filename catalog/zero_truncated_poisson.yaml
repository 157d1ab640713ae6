name: ZeroTruncatedPoisson
title: Zero-truncated Poisson distribution
notes: A Poisson count, given that it is not 0. At rate 0 it is always 1.
support: positive_count
parameters:
  rate: {domain: nonnegative, symbol: \lambda, typical: [1, 3, 6]}
natural:
  theta: log(rate)
t: x
F: log(exp(exp(theta)) - 1)
k: -log(factorial(x))
# The first event, and those in the time that is left after it.
sampler: 1 + rng.poisson(log1p(rng.uniform(0, 1)*expm1(-rate)) + rate)
