name: UnitVarianceNormal
title: Normal distribution with variance 1
notes: A value with standard normal noise added.
support: real
parameters:
  mean: {domain: real, symbol: \mu, typical: [-1, 0, 2]}
natural:
  theta: mean
t: x
F: theta**2/2
k: -x**2/2 - log(2*pi)/2
sampler: rng.normal(mean, 1)
scipy: norm(loc=mean)
prior: Normal
fisher_rao: abs(mean_p - mean_q)
