name: CenteredLaplace
title: Centered Laplace distribution
notes: The Laplace distribution is an exponential family only at a fixed location, here 0.
support: real
parameters:
  scale: {domain: positive, symbol: \sigma, typical: [0.5, 1, 2]}
natural:
  theta: -1/scale
t: abs(x)
F: log(-2/theta)
k: 0
mean: 0
variance: 2*scale**2
sampler: rng.laplace(0, scale)
scipy: laplace(scale=scale)
