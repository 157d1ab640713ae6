name: PoissonWithExposure
title: Poisson distribution with an exposure
notes: The number of events in a known time, area or population, at a constant rate for each unit.
support: count
fixed:
  exposure: {domain: positive, symbol: \tau, typical: [2]}
parameters:
  rate: {domain: nonnegative, symbol: \lambda, typical: [0.5, 2, 5]}
natural:
  theta: log(rate)
t: x
F: exposure*exp(theta)
k: x*log(exposure) - log(factorial(x))
sampler: rng.poisson(rate*exposure)
scipy: poisson(mu=rate*exposure)
prior: Gamma
fisher_rao: 2*sqrt(exposure)*abs(sqrt(rate_p) - sqrt(rate_q))
fisher_rao_stable: 2*sqrt(exposure)*abs(rate_p - rate_q)/(sqrt(rate_p) + sqrt(rate_q))
