name: Rayleigh
title: Rayleigh distribution
notes: The length of a vector of two independent centred normals, whose standard deviation is the scale.
support: positive
parameters:
  scale: {domain: positive, symbol: \sigma, typical: [0.5, 1, 2]}
natural:
  theta: -1/(2*scale**2)
t: x**2
F: -log(-2*theta)
k: log(x)
mean: scale*sqrt(pi/2)
variance: (2 - pi/2)*scale**2
mean_k: log(scale) + (log(2) - euler_gamma)/2
sampler: rng.rayleigh(scale)
scipy: rayleigh(scale=scale)
