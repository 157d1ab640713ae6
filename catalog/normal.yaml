name: Normal
title: Normal distribution
notes: The univariate Gaussian. Of all densities with a given mean and variance, it has the most entropy.
support: real
parameters:
  mean: {domain: real, symbol: \mu, typical: [0, 0, 2]}
  variance: {domain: positive, symbol: \sigma^2, typical: [1, 4, 0.5]}
natural:
  theta1: mean/variance
  theta2: -1/(2*variance)
t:
  - x
  - x**2
F: -theta1**2/(4*theta2) + log(-pi/theta2)/2
k: 0
sampler: rng.normal(mean, sqrt(variance))
scipy: norm(loc=mean, scale=sqrt(variance))
