name: SoftplusNormal
title: Softplus-normal distribution
notes: The softplus, log(1 + exp(y)), of a normal variable y. The parameters are the moments of y.
support: positive
parameters:
  location: {domain: real, symbol: \mu, typical: [0, 1, 3]}
  squared_scale: {domain: positive, symbol: \sigma^2, typical: [1, 0.5, 0.5]}
let:
  y: x + log(-expm1(-x))
natural:
  theta1: location/squared_scale
  theta2: -1/(2*squared_scale)
t:
  - y
  - y**2
F: -theta1**2/(4*theta2) + log(-pi/theta2)/2
k: -log(-expm1(-x))
sampler: softplus(rng.normal(location, sqrt(squared_scale)))
prior: NormalInverseGamma
fisher_rao: >-
  sqrt(2)*acosh(1 +
  ((location_p - location_q)**2 + 2*(sqrt(squared_scale_p) - sqrt(squared_scale_q))**2)
  /(4*sqrt(squared_scale_p)*sqrt(squared_scale_q)))
fisher_rao_stable: >-
  2*sqrt(2)*asinh(sqrt(
  ((location_p - location_q)**2/2 + (sqrt(squared_scale_p) - sqrt(squared_scale_q))**2)
  /(4*sqrt(squared_scale_p)*sqrt(squared_scale_q))))
