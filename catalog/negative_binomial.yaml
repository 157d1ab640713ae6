name: NegativeBinomial
title: Negative binomial distribution
notes: The number of failures before the r-th success, where r need not be a whole number.
support: count
parameters:
  p: {domain: 0 < p <= 1, typical: [0.3, 0.5, 0.7]}
fixed:
  r: {domain: positive, typical: [3, 5, 2.5]}
natural:
  theta: log(1 - p)
t: x
F: lgamma(r) - r*log(1 - exp(theta))
k: lgamma(x + r) - log(factorial(x))
sampler: rng.negative_binomial(r, p)
scipy: nbinom(n=r, p=p)
prior: Beta
fisher_rao: 2*sqrt(r)*abs(atanh(sqrt(1 - p_p)) - atanh(sqrt(1 - p_q)))
fisher_rao_stable: 2*sqrt(r)*abs(asinh(sqrt((1 - p_p)/p_p)) - asinh(sqrt((1 - p_q)/p_q)))
