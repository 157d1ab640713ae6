name: ChiSquared
title: Chi-squared distribution
notes: The sum of the squares of df standard normal variables, extended to real df.
support: positive
parameters:
  df: {domain: positive, symbol: \nu, typical: [2, 4, 8]}
natural:
  theta: df/2 - 1
t: log(x)
F: lgamma(theta + 1) + (theta + 1)*log(2)
k: -x/2
mean: df
variance: 2*df
mean_k: -df/2
sampler: rng.chisquare(df)
scipy: chi2(df=df)
