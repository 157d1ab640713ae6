name: Bernoulli
title: Bernoulli distribution
notes: One trial, which succeeds with probability p. The natural parameter is the log odds.
support: binary
parameters:
  p: {domain: probability, typical: [0.2, 0.5, 0.7]}
natural:
  theta: log(p/(1 - p))
t: x
F: log(1 + exp(theta))
k: 0
sampler: rng.binomial(1, p)
scipy: bernoulli(p=p)
