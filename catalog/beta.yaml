name: Beta
title: Beta distribution
notes: A distribution of proportions, and the conjugate prior of a probability of success.
support: 0 < x < 1
parameters:
  alpha: {domain: positive, symbol: \alpha, typical: [2, 2, 5]}
  beta: {domain: positive, symbol: \beta, typical: [2, 5, 1]}
natural:
  theta1: alpha - 1
  theta2: beta - 1
t:
  - log(x)
  - log(1 - x)
F: lbeta(theta1 + 1, theta2 + 1)
k: 0
mean: alpha/(alpha + beta)
variance: alpha*beta/((alpha + beta)**2*(alpha + beta + 1))
sampler: rng.beta(alpha, beta)
scipy: beta(a=alpha, b=beta)
