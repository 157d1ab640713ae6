name: Laplace
title: Laplace distribution with a known location
notes: A value that lies to either side of its location, at an exponential distance.
support: real
fixed:
  location: {domain: real, symbol: \mu, typical: [1]}
parameters:
  scale: {domain: positive, symbol: b, typical: [0.5, 1, 2]}
natural:
  theta: -1/scale
t: abs(x - location)
F: log(-2/theta)
k: 0
mean: location
variance: 2*scale**2
sampler: rng.laplace(location, scale)
scipy: laplace(loc=location, scale=scale)
prior: InverseGamma
fisher_rao: abs(log(scale_p/scale_q))
