name: UnitVarianceSoftplusNormal
title: Softplus-normal distribution from a normal of variance 1
notes: The softplus, log(1 + exp(y)), of a normal variable y with this location and variance 1.
support: positive
parameters:
  location: {domain: real, symbol: \mu, typical: [0, 1, 3]}
let:
  y: x + log(-expm1(-x))
natural:
  theta: location
t: y
F: theta**2/2
k: -y**2/2 - log(-expm1(-x)) - log(2*pi)/2
sampler: softplus(rng.normal(location, 1))
prior: Normal
fisher_rao: abs(location_p - location_q)
