name: IndependentCounts
support: count_vector
parameters:
  rates: positive_vector
natural:
  theta: log(rates)
t: x
F: total(exp(theta))
k: -total(log(factorial(x)))
