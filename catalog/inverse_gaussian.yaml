name: InverseGaussian
title: Inverse Gaussian distribution
notes: The time at which a Brownian motion with drift first reaches a level. Also named after Wald.
support: positive
parameters:
  mean: {domain: positive, symbol: \mu, typical: [1, 1, 2]}
  shape: {domain: positive, symbol: \lambda, typical: [1, 3, 8]}
natural:
  theta1: -shape/(2*mean**2)
  theta2: -shape/2
t:
  - x
  - 1/x
F: log(-pi/theta2)/2 - 2*sqrt(theta1*theta2)
k: -3*log(x)/2
sampler: rng.wald(mean, shape)
scipy: invgauss(mu=mean/shape, scale=shape)
fisher_rao: >-
  sqrt(2)*acosh(sqrt(shape_p*shape_q)*(1/sqrt(mean_p) - 1/sqrt(mean_q))**2
  + (shape_p + shape_q)/(2*sqrt(shape_p*shape_q)))
fisher_rao_stable: >-
  2*sqrt(2)*asinh(sqrt(
  (2*(1/sqrt(mean_p) - 1/sqrt(mean_q))**2 + (1/sqrt(shape_p) - 1/sqrt(shape_q))**2)
  *sqrt(shape_p)*sqrt(shape_q)/4))
