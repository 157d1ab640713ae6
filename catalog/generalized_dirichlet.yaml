name: GeneralizedDirichlet
title: Generalized Dirichlet distribution
notes: >-
  Connor and Mosimann's law of d proportions that add up to less than 1. Each takes an independent
  beta share of what the earlier ones left.
support: positive_vector, total(x) < 1
parameters:
  alpha: positive_vector
  beta: positive_vector
natural:
  theta1: alpha - 1
  theta2: beta - 1
t:
  - log(x) - log(1 - cumsum(x) + x)
  - log(1 - cumsum(x)) - log(1 - cumsum(x) + x)
F: total(lbeta(theta1 + 1, theta2 + 1))
k: -total(log(1 - cumsum(x) + x))
mean: alpha/beta*exp(cumsum(log(beta/(alpha + beta))))
mean_k: >-
  total(digamma(beta) - digamma(alpha + beta) - cumsum(digamma(beta) - digamma(alpha + beta)))
expectation_domain: exp(eta1) + exp(eta2) < 1
sampler: rng.sticks(alpha, beta)
