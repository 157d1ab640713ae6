name: InverseWishart
title: Inverse Wishart distribution
notes: The inverse of a Wishart matrix, and the conjugate prior of a normal's covariance.
support: positive_definite
parameters:
  df: {domain: df > d - 1, symbol: \nu, typical: [8, 10, 14]}
  scale: {domain: positive_definite, symbol: S}
natural:
  theta1: -(df + d + 1)/2
  theta2: -scale/2
t:
  - logdet(x)
  - inv(x)
F: lmvgamma(-theta1 - (d + 1)/2, d) + (theta1 + (d + 1)/2)*logdet(-theta2)
k: 0
mean: scale*where(df > d + 1, 1/(df - d - 1), inf)
variance: >-
  where(df > d + 3, 1/((df - d)*(df - d - 1)**2*(df - d - 3)), inf)
  *(where(df > d + 3, df - d + 1, 1)*hadamard(scale, scale)
  + where(df > d + 3, df - d - 1, 1)*outer(diagonal(scale), diagonal(scale)))
sampler: inv(rng.gram(df, inv(scale)))
scipy: invwishart(df=df, scale=scale)
