name: HardyWeinberg
title: Hardy-Weinberg distribution
notes: A genotype under random mating, written as its number of copies of an allele of frequency p.
support: count, x <= 2
parameters:
  p: {domain: probability, typical: [0.2, 0.5, 0.7]}
natural:
  theta: log(p/(1 - p))
t: x
F: 2*log(1 + exp(theta))
k: x*(2 - x)*log(2)
mean_k: 2*p*(1 - p)*log(2)
sampler: rng.binomial(2, p)
scipy: binom(n=2, p=p)
prior: Beta
fisher_rao: 2*sqrt(2)*abs(asin(sqrt(p_p)) - asin(sqrt(p_q)))
fisher_rao_stable: >-
  2*sqrt(2)*atan(abs(p_p - p_q)/(sqrt(p_p*(1 - p_p)) + sqrt(p_q*(1 - p_q))))
