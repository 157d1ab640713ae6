name: BetaPrime
title: Beta prime distribution
notes: The odds of a beta variable, which is the ratio of two independent gamma variables.
support: positive
parameters:
  alpha: {domain: positive, symbol: \alpha, typical: [1, 2, 6]}
  beta: {domain: positive, symbol: \beta, typical: [3, 5, 6]}
natural:
  theta1: alpha - 1
  theta2: -alpha - beta
t:
  - log(x)
  - log(1 + x)
F: lgamma(theta1 + 1) + lgamma(-theta1 - theta2 - 1) - lgamma(-theta2)
k: 0
mean: where(beta > 1, alpha/(beta - 1), inf)
variance: where(beta > 2, alpha*(alpha + beta - 1)/((beta - 1)**2*(beta - 2)), inf)
sampler: exp(rng.log_gamma(alpha) - rng.log_gamma(beta))
scipy: betaprime(a=alpha, b=beta)
