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
