name: Hits
fixed: {n: positive_count}
support: count, x <= n
parameters:
  t: 0 < t < 1
natural: {theta: log(t/(1 - t))}
t: x
F: n*log(1 + exp(theta))
k: log(binomial(n, x))
