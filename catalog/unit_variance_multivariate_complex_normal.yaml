name: UnitVarianceMultivariateComplexNormal
title: Multivariate complex normal distribution, identity covariance
notes: A complex vector in standard circular white noise.
support: {domain: complex_vector, symbol: z}
parameters:
  mean: {domain: complex_vector, symbol: \mu}
natural:
  theta: 2*mean
t: x
F: inner(theta, theta)/4 + d*log(pi)
k: -inner(x, x)
mean_k: -inner(mean, mean) - d
sampler: mean + complex(rng.noise(d), rng.noise(d))/sqrt(2)
