name: Chi
title: Chi distribution
notes: The length of a vector of df standard normal variables, extended to real df.
support: positive
parameters:
  df: {domain: positive, symbol: \nu, typical: [1, 3, 6]}
natural:
  theta: df - 1
t: log(x)
F: lgamma((theta + 1)/2) + (theta - 1)*log(2)/2
k: -x**2/2
mean: sqrt(2)*gamma((df + 1)/2)/gamma(df/2)
variance: df - 2*(gamma((df + 1)/2)/gamma(df/2))**2
mean_k: -df/2
sampler: sqrt(2)*exp(rng.log_gamma(df/2)/2)
scipy: chi(df=df)
