name: Pareto
title: Pareto distribution
notes: A power law above a known minimum. Its moments exist only below the order of its shape.
support: x >= minimum
parameters:
  shape: {domain: positive, symbol: \alpha, typical: [1.5, 3, 5]}
fixed:
  minimum: {domain: positive, symbol: m, typical: [1, 1, 1]}
natural:
  theta: -shape - 1
t: log(x/minimum)
F: log(minimum) - log(-theta - 1)
k: 0
mean: where(shape > 1, shape*minimum/(shape - 1), inf)
variance: where(shape > 2, shape*minimum**2/((shape - 1)**2*(shape - 2)), inf)
sampler: minimum*(1 + rng.pareto(shape))
scipy: pareto(b=shape, scale=minimum)
prior: Gamma
fisher_rao: abs(log(shape_p/shape_q))
