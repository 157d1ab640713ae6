name: Borel
title: Borel distribution
notes: >-
  The total size of a branching process that starts from one individual, in which each has a
  Poisson number of children with a mean below 1.
support: positive_count
parameters:
  offspring: {domain: 0 <= x < 1, symbol: \mu, typical: [0.3, 0.6, 0.9]}
natural:
  theta: log(offspring) - offspring
t: x
F: log(-lambertw(-exp(theta)))
k: (x - 1)*log(x) - log(factorial(x))
expectation_domain: eta > 1
