name: ZeroInflatedPoisson
title: Zero-inflated Poisson distribution
notes: >-
  A count that is 0 with the probability of inflation, and otherwise Poisson. A negative inflation
  stands for fewer zeros than the Poisson has. Data with no zeros have no estimate; they are
  zero-truncated.
support: count
parameters:
  rate: {domain: positive, symbol: \lambda, typical: [2, 5, 9]}
  inflation: {domain: -1/expm1(rate) < x < 1, symbol: w, typical: [0.1, 0.2, 0.3]}
let:
  p0: inflation + (1 - inflation)*exp(-rate)
natural:
  theta1: log(p0/(1 - inflation)) + rate
  theta2: log(rate)
t:
  - x == 0
  - x
F: log(exp(theta1) + exp(exp(theta2)) - 1)
k: -log(factorial(x))
expectation_domain:
  - 0 < eta1 < 1
  - eta2 > 1 - eta1
# Otherwise the first event, and those in the time that is left after it.
sampler: >-
  where(rng.random() < p0, 0, 1 + rng.poisson(log1p(rng.uniform(0, 1)*expm1(-rate)) + rate))
