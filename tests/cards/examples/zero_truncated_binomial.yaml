name: ZeroTruncatedBinomial
support: positive_count, x <= n
parameters:
  p: probability
fixed:
  n: positive_count
natural:
  theta: log(p/(1 - p))
t: x
F: log((1 + exp(theta))**n - 1)
k: log(binomial(n, x))
