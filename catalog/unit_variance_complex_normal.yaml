name: UnitVarianceComplexNormal
title: Complex normal distribution, unit variance
notes: A complex signal in standard circular noise.
support: {domain: complex, symbol: z}
parameters:
  mean: {domain: complex, symbol: \mu}
natural:
  theta: 2*mean
t: x
F: abs(theta)**2/4 + log(pi)
k: -abs(x)**2
sampler: mean + complex(rng.normal(), rng.normal())/sqrt(2)
