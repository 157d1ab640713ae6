name: LogitNormal
title: Logit-normal distribution
notes: A proportion whose logit is normal. The parameters are the moments of the logit.
support: 0 < x < 1
parameters:
  mean_of_logit: {domain: real, symbol: \mu, typical: [0, 1, -1]}
  variance_of_logit: {domain: positive, symbol: \sigma^2, typical: [0.25, 0.5, 1]}
natural:
  theta1: mean_of_logit/variance_of_logit
  theta2: -1/(2*variance_of_logit)
t:
  - log(x/(1 - x))
  - log(x/(1 - x))**2
F: -theta1**2/(4*theta2) + log(-pi/theta2)/2
k: -log(x) - log(1 - x)
sampler: 1/(1 + exp(-rng.normal(mean_of_logit, sqrt(variance_of_logit))))
prior: NormalInverseGamma
fisher_rao: >-
  sqrt(2)*acosh(1 +
  ((mean_of_logit_p - mean_of_logit_q)**2 + 2*(sqrt(variance_of_logit_p) - sqrt(variance_of_logit_q))**2)
  /(4*sqrt(variance_of_logit_p)*sqrt(variance_of_logit_q)))
fisher_rao_stable: >-
  2*sqrt(2)*asinh(sqrt(
  ((mean_of_logit_p - mean_of_logit_q)**2/2 + (sqrt(variance_of_logit_p) - sqrt(variance_of_logit_q))**2)
  /(4*sqrt(variance_of_logit_p)*sqrt(variance_of_logit_q))))
