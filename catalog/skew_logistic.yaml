name: SkewLogistic
title: Skew logistic distribution
notes: The type I generalised logistic, whose distribution function is a power of the logistic's.
support: real
parameters:
  shape: {domain: positive, symbol: \alpha, typical: [0.5, 1, 4]}
natural:
  theta: -shape - 1
t: log(1 + exp(-x))
F: -log(-theta - 1)
k: -x
mean: digamma(shape) + euler_gamma
variance: trigamma(shape) + pi**2/6
mean_k: -digamma(shape) - euler_gamma
sampler: rng.log_gamma(shape) + rng.gumbel(0, 1)
scipy: genlogistic(c=shape)
prior: Gamma
fisher_rao: abs(log(shape_p/shape_q))
