name: Exponential
title: Exponential distribution
notes: The waiting time for an event that happens at a constant rate.
support: nonnegative
parameters:
  rate: {domain: positive, symbol: \lambda, typical: [0.5, 1, 2]}
natural:
  theta: -rate
t: x
F: -log(-theta)
k: 0
sampler: rng.exponential(1/rate)
scipy: expon(scale=1/rate)
prior: Gamma
fisher_rao: abs(log(rate_p/rate_q))
