name: Normal
title: Normal distribution
notes: The univariate Gaussian. Of all densities with a given mean and variance, it has the most entropy.
support: real
parameters:
  mean: {domain: real, symbol: \mu, typical: [0, 0, 2]}
  variance: {domain: positive, symbol: \sigma^2, typical: [1, 4, 0.5]}
natural:
  theta1: mean/variance
  theta2: -1/(2*variance)
t:
  - x
  - x**2
F: -theta1**2/(4*theta2) + log(-pi/theta2)/2
k: 0
sampler: rng.normal(mean, sqrt(variance))
scipy: norm(loc=mean, scale=sqrt(variance))
prior: NormalInverseGamma
fisher_rao: >-
  sqrt(2)*acosh(1 +
  ((mean_p - mean_q)**2 + 2*(sqrt(variance_p) - sqrt(variance_q))**2)
  /(4*sqrt(variance_p)*sqrt(variance_q)))
fisher_rao_stable: >-
  2*sqrt(2)*asinh(sqrt(
  ((mean_p - mean_q)**2/2 + (sqrt(variance_p) - sqrt(variance_q))**2)
  /(4*sqrt(variance_p)*sqrt(variance_q))))

published:
  source: Nielsen and Garcia, arXiv:0911.4863v1, section 2
  notation: {sigma: sqrt(variance)}
  pdf: exp(-(x - mean)**2/(2*variance))/sqrt(2*pi*variance)
  support: real
  kl: (2*log(sigma_q/sigma_p) + variance_p/variance_q + (mean_q - mean_p)**2/variance_q - 1)/2
  mle:
    mean: sum(x)/N
    sigma: sqrt(sum((x - mean)**2)/N)
  source_domain: [real, positive]
  natural_domain: [real, negative]
  expectation_domain:
    printed: [real, positive]
    erratum: The domain is too wide. A second moment exceeds the square of the first.
  source_to_natural: [mean/variance, -1/(2*variance)]
  natural_to_source: [-theta1/(2*theta2), -1/(2*theta2)]
  source_to_expectation: [mean, variance + mean**2]
  expectation_to_source: [eta1, eta2 - eta1**2]
  F: -theta1**2/(4*theta2) + log(-pi/theta2)/2
  grad_F: [-theta1/(2*theta2), -1/(2*theta2) + theta1**2/(4*theta2**2)]
  G:
    printed: -(1/2)*log(eta1**2 - eta2) + C
    erratum: The argument of the logarithm has the wrong sign, and is negative for every member.
  grad_G: [-eta1/(eta1**2 - eta2), 1/(2*(eta1**2 - eta2))]
  t: [x, x**2]
  k: 0
