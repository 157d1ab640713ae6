name: Multinomial
title: Multinomial distribution
notes: The counts of d outcomes in n independent trials. The others fix the last count, so t leaves it out.
support: count_vector, total(x) == n
parameters:
  p: simplex
fixed:
  n: {domain: positive_count, typical: [5, 5, 5]}
natural:
  theta: log(head(p)/last(p))
t: head(x)
F: n*log(1 + total(exp(theta))) - log(factorial(n))
k: -total(log(factorial(x)))
mean: n*p
sampler: rng.counts(n, p)
scipy: multinomial(n=n, p=p)
