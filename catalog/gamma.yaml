name: Gamma
title: Gamma distribution
notes: At a whole shape, the waiting time until that many events of a Poisson process.
support: positive
parameters:
  shape: {domain: positive, symbol: \alpha, typical: [1, 2, 5]}
  scale: {domain: positive, symbol: s, typical: [2, 2, 1]}
natural:
  theta1: shape - 1
  theta2: -1/scale
t:
  - log(x)
  - x
F: lgamma(theta1 + 1) + (theta1 + 1)*log(-1/theta2)
k: 0
sampler: rng.gamma(shape, scale)
scipy: gamma(a=shape, scale=scale)

published:
  source: Nielsen and Garcia, arXiv:0911.4863v1, section 12
  notation: {k: shape}
  symbols: {shape: k, scale: \lambda, digamma: \Psi}
  pdf: x**(shape - 1)*exp(-x/scale)/(scale**shape*gamma(shape))
  support: blank
  kl:
    printed: >
      log(gamma(scale_q)/scale_p) + (shape_p - shape_q)*(digamma(shape_p) - log(scale_p))
      + shape_p*((scale_q - scale_p)/scale_p)
    erratum: The first term is garbled, and the others treat the scale as a rate.
  mle:
    printed:
      - shape*scale == sum(x)
      - log(shape) - digamma(k) == log(1/N*sum(x)) - 1/N*sum(log(x))
    erratum: The first equation needs the mean of the sample, not its sum.
  source_domain: blank  # only the coordinates are named
  natural_domain: blank
  expectation_domain: blank
  source_to_natural: [shape - 1, -1/scale]  # printed in the row of the natural parameters
  natural_to_source: blank
  source_to_expectation: blank
  expectation_to_source: blank
  F: log(gamma(theta1 + 1)) + (theta1 + 1)*log(-1/theta2)
  grad_F: [digamma(theta1 + 1) + log(-1/theta2), -(theta1 + 1)/theta2]
  G: blank  # said to have no closed form, like its gradient
  grad_G: blank
  t:
    printed: [x, log(x)]
    erratum: The two statistics are in the opposite order to the natural parameters and F.
  k: blank
