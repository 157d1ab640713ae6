name: Poisson
title: Poisson distribution
notes: The number of events in a unit of time, when they come independently at a constant rate.
support: count
parameters:
  rate: {domain: nonnegative, symbol: \lambda, typical: [1, 4, 10]}
natural:
  theta: log(rate)
t: x
F: exp(theta)
k: -log(factorial(x))
sampler: rng.poisson(rate)
scipy: poisson(mu=rate)
