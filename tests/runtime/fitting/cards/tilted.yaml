name: Tilted
support: positive
parameters:
  rate: positive
fixed:
  excess: nonnegative
natural:
  theta: -rate
t: x
F: lgamma(excess + 1) - (excess + 1)*log(-theta)
k: excess*log(x)
