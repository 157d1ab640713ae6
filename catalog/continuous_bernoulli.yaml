name: ContinuousBernoulli
title: Continuous Bernoulli distribution
notes: The Bernoulli mass, normalised over the whole interval from 0 to 1. At p = 1/2 it is uniform.
support: 0 <= x <= 1
parameters:
  p: {domain: 0 < p < 1, typical: [0.1, 0.4, 0.8]}
natural:
  theta: log(p/(1 - p))
t: x
F: log((exp(theta) - 1)/theta)
k: 0
# The inverse of the distribution function. Each form of theta keeps its digits on its side of 1/2.
sampler: >-
  where(abs(2*p - 1) > 0,
        log1p(rng.uniform(0, 1)*(2*p - 1)/(1 - p))
        / where(p > 1/2, log1p((2*p - 1)/(1 - p)), -log1p((1 - 2*p)/p)),
        rng.uniform(0, 1))
