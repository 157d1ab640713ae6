name: LogNormal
title: Log-normal distribution
notes: A positive variable whose logarithm is normal. The parameters are the moments of log x.
support: positive
parameters:
  mean_of_log: {domain: real, symbol: \mu, typical: [0, 0.5, 1]}
  variance_of_log: {domain: positive, symbol: \sigma^2, typical: [0.5, 0.25, 0.1]}
natural:
  theta1: mean_of_log/variance_of_log
  theta2: -1/(2*variance_of_log)
t:
  - log(x)
  - log(x)**2
F: -theta1**2/(4*theta2) + log(-pi/theta2)/2
k: -log(x)
mean: exp(mean_of_log + variance_of_log/2)
variance: expm1(variance_of_log)*exp(2*mean_of_log + variance_of_log)
sampler: rng.lognormal(mean_of_log, sqrt(variance_of_log))
scipy: lognorm(s=sqrt(variance_of_log), scale=exp(mean_of_log))
prior: NormalInverseGamma
fisher_rao: >-
  sqrt(2)*acosh(1 +
  ((mean_of_log_p - mean_of_log_q)**2 + 2*(sqrt(variance_of_log_p) - sqrt(variance_of_log_q))**2)
  /(4*sqrt(variance_of_log_p)*sqrt(variance_of_log_q)))
fisher_rao_stable: >-
  2*sqrt(2)*asinh(sqrt(
  ((mean_of_log_p - mean_of_log_q)**2/2 + (sqrt(variance_of_log_p) - sqrt(variance_of_log_q))**2)
  /(4*sqrt(variance_of_log_p)*sqrt(variance_of_log_q))))
