name: IsotropicNormal
title: Isotropic normal distribution
notes: Independent normal entries, each with its own mean, that share one variance.
support: real_vector
parameters:
  mean: {domain: real_vector, symbol: \mu}
  variance: {domain: positive, symbol: \sigma^2, typical: [0.5, 1, 2]}
natural:
  theta1: mean/variance
  theta2: -1/(2*variance)
t:
  - x
  - inner(x, x)
F: -inner(theta1, theta1)/(4*theta2) + d*log(-pi/theta2)/2
k: 0
sampler: rng.normal(mean, sqrt(variance))
scipy: multivariate_normal(mean=mean, cov=variance)
fisher_rao: >-
  sqrt(2*d)*acosh(1 +
  (norm(mean_p - mean_q)**2 + 2*d*(sqrt(variance_p) - sqrt(variance_q))**2)
  /(4*sqrt(variance_p)*sqrt(variance_q)*d))
fisher_rao_stable: >-
  2*sqrt(2*d)*asinh(sqrt(
  (total((mean_p - mean_q)**2)/(2*d) + (sqrt(variance_p) - sqrt(variance_q))**2)
  /(4*sqrt(variance_p)*sqrt(variance_q))))
