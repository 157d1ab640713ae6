name: FixedVarianceNormal
title: Normal distribution, fixed variance
notes: A location family. Its divergence is a squared distance, so it is the model behind least squares.
support: real
parameters:
  mean: {domain: real, symbol: \mu, typical: [-2, 0, 3]}
fixed:
  variance: {domain: positive, symbol: \sigma^2, typical: [2, 2, 2]}
natural:
  theta: mean/variance
t: x
F: (variance*theta**2 + log(2*pi*variance))/2
k: -x**2/(2*variance)
mean_k: -(mean**2 + variance)/(2*variance)
sampler: rng.normal(mean, sqrt(variance))
scipy: norm(loc=mean, scale=sqrt(variance))
prior: Normal
fisher_rao: abs(mean_p - mean_q)/sqrt(variance)

published:
  source: Nielsen and Garcia, arXiv:0911.4863v1, section 3
  pdf: exp(-(x - mean)**2/(2*variance))/sqrt(2*pi*variance)
  support: real
  kl: (mean_q - mean_p)**2/(2*variance)
  mle: sum(x)/N
  source_domain: real
  natural_domain: real
  expectation_domain: real
  source_to_natural: mean/variance
  natural_to_source: theta*variance
  source_to_expectation: mean
  expectation_to_source: eta
  F: (variance*theta**2 + log(2*pi*variance))/2
  grad_F: variance*theta
  G: eta**2/(2*variance) + C
  grad_G: eta/variance
  t: x
  k: -x**2/(2*variance)
