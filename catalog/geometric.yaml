name: Geometric
title: Geometric distribution
notes: >-
  The number of failures before the first success, so it starts at 0 and is the negative binomial
  with r = 1. SciPy's geom counts the success too.
support: count
parameters:
  p: {domain: 0 < p <= 1, typical: [0.2, 0.4, 0.7]}
natural:
  theta: log(1 - p)
t: x
F: -log(1 - exp(theta))
k: 0
sampler: rng.geometric(p) - 1
scipy: geom(p=p, loc=-1)
prior: Beta
fisher_rao: 2*abs(atanh(sqrt(1 - p_p)) - atanh(sqrt(1 - p_q)))
fisher_rao_stable: 2*abs(asinh(sqrt((1 - p_p)/p_p)) - asinh(sqrt((1 - p_q)/p_q)))
