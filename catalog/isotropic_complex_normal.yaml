name: IsotropicComplexNormal
title: Multivariate complex normal distribution, isotropic
notes: A complex vector in circular white noise. The variance is that of each complex entry.
support: {domain: complex_vector, symbol: z}
parameters:
  mean: {domain: complex_vector, symbol: \mu}
  variance: {domain: positive, symbol: \sigma^2}
natural:
  theta1: 2*mean/variance
  theta2: -1/variance
t:
  - x
  - inner(x, x)
F: -inner(theta1, theta1)/(4*theta2) + d*log(-pi/theta2)
k: 0
sampler: mean + sqrt(variance/2)*complex(rng.noise(d), rng.noise(d))
