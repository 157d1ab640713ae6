name: Weibull
title: Weibull distribution
notes: A lifetime whose hazard is a power of age. It is an exponential family at each fixed shape.
support: positive
parameters:
  scale: {domain: positive, symbol: \lambda, typical: [1, 1.5, 2]}
fixed:
  shape: {domain: positive, symbol: c, typical: [1.5, 2, 5]}
natural:
  theta: -1/scale**shape
t: x**shape
F: -log(-theta) - log(shape)
k: (shape - 1)*log(x)
mean: scale*gamma(1 + 1/shape)
variance: scale**2*(gamma(1 + 2/shape) - gamma(1 + 1/shape)**2)
mean_k: (shape - 1)*(log(scale) - euler_gamma/shape)
sampler: scale*rng.weibull(shape)
scipy: weibull_min(c=shape, scale=scale)
fisher_rao: shape*abs(log(scale_p/scale_q))
