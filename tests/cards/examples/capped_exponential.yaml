name: CappedExponential
support: x <= 1
parameters:
  rate: positive
natural:
  theta: rate
t: x
F: theta - log(theta)
k: 0
