name: NegativeMultinomial
title: Negative multinomial distribution
notes: >-
  The counts of d outcomes, of probabilities p, until a further outcome has come up r times. They are
  Poisson counts whose rates share one gamma factor.
support: count_vector
parameters:
  p: nonnegative_vector, total(p) < 1
fixed:
  r: {domain: positive, typical: [3, 3, 3]}
natural:
  theta: log(p)
t: x
F: -r*log(1 - total(exp(theta)))
k: lgamma(r + total(x)) - lgamma(r) - total(log(factorial(x)))
sampler: rng.poisson(rng.standard_gamma(r)*p/(1 - total(p)))
