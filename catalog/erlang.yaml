name: Erlang
title: Erlang distribution
notes: The time until a known number of events, when they come independently at a constant rate.
support: positive
fixed:
  shape: {domain: positive_count, symbol: m, typical: [3]}
parameters:
  rate: {domain: positive, symbol: \lambda, typical: [0.5, 1, 2]}
natural:
  theta: -rate
t: x
F: -shape*log(-theta)
k: (shape - 1)*log(x) - lgamma(shape)
mean_k: (shape - 1)*(digamma(shape) - log(rate)) - lgamma(shape)
sampler: rng.gamma(shape, 1/rate)
scipy: erlang(a=shape, scale=1/rate)
prior: Gamma
fisher_rao: sqrt(shape)*abs(log(rate_p/rate_q))
