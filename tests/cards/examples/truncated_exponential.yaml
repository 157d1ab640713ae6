name: TruncatedExponential
support: 0 <= x <= limit
parameters:
  rate: positive
fixed:
  limit: positive
natural:
  theta: -rate
t: x
F: log((exp(theta*limit) - 1)/theta)
k: 0
