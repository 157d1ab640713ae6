name: Logarithmic
title: Logarithmic distribution
notes: Counts from 1 whose masses are the terms of the series of -log(1 - p). At p = 0 it is always 1.
support: positive_count
parameters:
  p: {domain: 0 <= p < 1, typical: [0.3, 0.6, 0.9]}
natural:
  theta: log(p)
t: x
F: log(-log(1 - exp(theta)))
k: -log(x)
sampler: rng.logseries(p)
scipy: logser(p=p)
