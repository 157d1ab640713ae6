name: DiagonalNormal
title: Normal distribution with diagonal covariance
notes: Independent normal entries, each with its own mean and variance.
support: real_vector
parameters:
  mean: {domain: real_vector, symbol: \mu}
  variance: {domain: positive_vector, symbol: \sigma^2}
natural:
  theta1: mean/variance
  theta2: -1/(2*variance)
t:
  - x
  - x**2
F: total(-theta1**2/(4*theta2) + log(-pi/theta2)/2)
k: 0
sampler: rng.normal(mean, sqrt(variance))
scipy: multivariate_normal(mean=mean, cov=variance)
fisher_rao: >-
  sqrt(2)*norm(acosh(1 +
  ((mean_p - mean_q)**2 + 2*(sqrt(variance_p) - sqrt(variance_q))**2)
  /(4*sqrt(variance_p)*sqrt(variance_q))))
fisher_rao_stable: >-
  2*sqrt(2)*norm(asinh(sqrt(
  ((mean_p - mean_q)**2/2 + (sqrt(variance_p) - sqrt(variance_q))**2)
  /(4*sqrt(variance_p)*sqrt(variance_q)))))
