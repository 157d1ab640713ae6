name: LogisticBeta
support: real
parameters:
  a: positive
  b: positive
natural:
  theta1: a
  theta2: -a - b
t:
  - x
  - log(1 + exp(x))
F: lbeta(theta1, -theta1 - theta2)
k: 0
