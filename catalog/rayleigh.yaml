name: Rayleigh
title: Rayleigh distribution
notes: The length of a vector of two independent centred normals, whose standard deviation is the scale.
support: positive
parameters:
  scale: {domain: positive, symbol: \sigma, typical: [0.5, 1, 2]}
natural:
  theta: -1/(2*scale**2)
t: x**2
F: -log(-2*theta)
k: log(x)
mean: scale*sqrt(pi/2)
variance: (2 - pi/2)*scale**2
mean_k: log(scale) + (log(2) - euler_gamma)/2
sampler: rng.rayleigh(scale)
scipy: rayleigh(scale=scale)
fisher_rao: 2*abs(log(scale_p/scale_q))

published:
  source: Nielsen and Garcia, arXiv:0911.4863v1, section 11
  pdf: x/scale**2*exp(-x**2/(2*scale**2))
  support: blank
  kl: log(scale_q**2/scale_p**2) + (scale_p**2 - scale_q**2)/scale_q**2
  mle: sqrt(sum(x**2)/(2*N))
  source_domain: {scale**2: positive}  # the source's parameter is the square of the scale
  natural_domain: negative
  expectation_domain: positive
  source_to_natural: -1/(2*scale**2)
  natural_to_source: scale**2 == -1/(2*theta)
  source_to_expectation: 2*scale**2
  expectation_to_source: scale**2 == eta/2
  F: -log(-2*theta)
  grad_F: -1/theta
  G:
    left: G(\eta)
    printed: -log(eta)
    erratum: The constant log 2 - 1 is missing, and no + C stands for it.
  grad_G: -1/eta
  t: x**2
  k: log(x)
