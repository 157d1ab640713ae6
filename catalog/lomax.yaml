name: Lomax
title: Lomax distribution
notes: A Pareto variable moved to start at 0. It is an exponential family at each fixed scale.
support: nonnegative
parameters:
  shape: {domain: positive, symbol: \alpha, typical: [1.5, 3, 5]}
fixed:
  scale: {domain: positive, symbol: \lambda, typical: [1, 2, 2]}
natural:
  theta: -shape - 1
t: log(1 + x/scale)
F: log(scale) - log(-theta - 1)
k: 0
mean: where(shape > 1, scale/(shape - 1), inf)
variance: where(shape > 2, shape*scale**2/((shape - 1)**2*(shape - 2)), inf)
sampler: scale*rng.pareto(shape)
scipy: lomax(c=shape, scale=scale)
prior: Gamma
fisher_rao: abs(log(shape_p/shape_q))
