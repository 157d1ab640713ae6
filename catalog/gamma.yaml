name: Gamma
title: Gamma distribution
notes: At a whole shape k, the waiting time until the k-th event of a Poisson process.
support: positive
parameters:
  shape: {domain: positive, symbol: k, typical: [1, 2, 5]}
  scale: {domain: positive, symbol: \lambda, typical: [2, 2, 1]}
natural:
  theta1: shape - 1
  theta2: -1/scale
t:
  - log(x)
  - x
F: lgamma(theta1 + 1) + (theta1 + 1)*log(-1/theta2)
k: 0
sampler: rng.gamma(shape, scale)
scipy: gamma(a=shape, scale=scale)
