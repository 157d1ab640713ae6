name: UnitVarianceLogNormal
title: Log-normal distribution with a logarithm of variance 1
notes: A positive variable whose logarithm has standard normal noise.
support: positive
parameters:
  mean_of_log: {domain: real, symbol: \mu, typical: [0, 0.5, 1]}
natural:
  theta: mean_of_log
t: log(x)
F: theta**2/2
k: -log(x)**2/2 - log(x) - log(2*pi)/2
mean: exp(mean_of_log + 1/2)
variance: expm1(1)*exp(2*mean_of_log + 1)
mean_k: -(mean_of_log**2 + 1)/2 - mean_of_log - log(2*pi)/2
sampler: rng.lognormal(mean_of_log, 1)
scipy: lognorm(s=1, scale=exp(mean_of_log))
prior: Normal
fisher_rao: abs(mean_of_log_p - mean_of_log_q)
