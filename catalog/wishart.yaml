name: Wishart
title: Wishart distribution
notes: The sum of the outer products of df centred normal vectors, extended to real df.
support: positive_definite
parameters:
  df: {domain: df > d - 1, symbol: \nu, typical: [5, 7, 10]}
  scale: {domain: positive_definite, symbol: V}
natural:
  theta1: (df - d - 1)/2
  theta2: -inv(scale)/2
t:
  - logdet(x)
  - x
F: lmvgamma(theta1 + (d + 1)/2, d) - (theta1 + (d + 1)/2)*logdet(-theta2)
k: 0
variance: df*(hadamard(scale, scale) + outer(diagonal(scale), diagonal(scale)))
sampler: rng.gram(df, scale)
scipy: wishart(df=df, scale=scale)
