name: Binomial
title: Binomial distribution
notes: The number of successes in n independent trials, each with probability p.
support: count, x <= n
parameters:
  p: {domain: probability, typical: [0.2, 0.5, 0.7]}
fixed:
  n: {domain: positive_count, typical: [10, 10, 10]}
natural:
  theta: log(p/(1 - p))
t: x
F: n*log(1 + exp(theta)) - log(factorial(n))
k: -log(factorial(x)*factorial(n - x))
sampler: rng.binomial(n, p)
scipy: binom(n=n, p=p)
