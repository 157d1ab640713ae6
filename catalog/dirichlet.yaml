name: Dirichlet
title: Dirichlet distribution
notes: Proportions that add up to 1. The density is taken over all entries but the last.
support: simplex
parameters:
  alpha: {domain: positive_vector, symbol: \alpha}
natural:
  theta: alpha - 1
t: log(x)
F: total(lgamma(theta + 1)) - lgamma(total(theta + 1))
k: 0
mean: alpha/total(alpha)
variance: >-
  (total(alpha)*diag(alpha) - outer(alpha, alpha))/(total(alpha)**2*(total(alpha) + 1))
sampler: rng.proportions(alpha)
scipy: dirichlet(alpha=alpha)
