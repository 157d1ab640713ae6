name: Gompertz
support: nonnegative
parameters:
  shape: positive
fixed:
  rate: positive
natural:
  theta: -shape
t: exp(rate*x) - 1
F: -log(-theta*rate)
k: rate*x
