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
prior: Gamma
fisher_rao: 2*abs(sqrt(rate_p) - sqrt(rate_q))
fisher_rao_stable: 2*abs(rate_p - rate_q)/(sqrt(rate_p) + sqrt(rate_q))

published:
  source: Nielsen and Garcia, arXiv:0911.4863v1, section 6
  pdf: rate**x*exp(-rate)/factorial(x)
  support:
    printed: positive_count
    erratum: A count of zero is left out.
  kl: rate_q - rate_p*(1 + log(rate_q/rate_p))
  mle: sum(x)/N
  source_domain: positive
  natural_domain: real
  expectation_domain: positive
  source_to_natural: log(rate)
  natural_to_source: exp(theta)
  source_to_expectation: rate
  expectation_to_source: eta
  F: exp(theta)
  grad_F: exp(theta)
  G: eta*log(eta) - eta + C
  grad_G: log(eta)
  t: x
  k: -log(factorial(x))
