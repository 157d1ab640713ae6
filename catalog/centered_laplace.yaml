name: CenteredLaplace
title: Centered Laplace distribution
notes: The Laplace distribution is an exponential family only at a fixed location, here 0.
support: real
parameters:
  scale: {domain: positive, symbol: \sigma, typical: [0.5, 1, 2]}
natural:
  theta: -1/scale
t: abs(x)
F: log(-2/theta)
k: 0
mean: 0
variance: 2*scale**2
sampler: rng.laplace(0, scale)
scipy: laplace(scale=scale)
prior: InverseGamma
fisher_rao: abs(log(scale_p/scale_q))

published:
  source: Nielsen and Garcia, arXiv:0911.4863v1, section 7
  pdf: exp(-abs(x)/scale)/(2*scale)
  support: real
  kl: log(scale_q/scale_p) + (scale_p - scale_q)/scale_q
  mle: sum(abs(x))/N
  source_domain: positive
  natural_domain: negative
  expectation_domain: positive
  source_to_natural: -1/scale
  natural_to_source: -1/theta
  source_to_expectation: scale
  expectation_to_source: eta
  F: log(-2/theta)
  grad_F: -1/theta
  G: -log(eta) + C
  grad_G: -1/eta
  t: abs(x)
  k: 0
