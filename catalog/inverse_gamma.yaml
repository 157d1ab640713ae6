name: InverseGamma
title: Inverse gamma distribution
notes: The reciprocal of a gamma variable, and the conjugate prior of a normal's variance.
support: positive
parameters:
  shape: {domain: positive, symbol: \alpha, typical: [3, 5, 8]}
  scale: {domain: positive, symbol: \beta, typical: [2, 5, 12]}
natural:
  theta1: -shape - 1
  theta2: -scale
t:
  - log(x)
  - 1/x
F: lgamma(-theta1 - 1) + (theta1 + 1)*log(-theta2)
k: 0
mean: where(shape > 1, scale/(shape - 1), inf)
variance: where(shape > 2, scale**2/((shape - 1)**2*(shape - 2)), inf)
sampler: 1/rng.gamma(shape, 1/scale)
scipy: invgamma(a=shape, scale=scale)
