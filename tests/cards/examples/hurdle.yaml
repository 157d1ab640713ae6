name: Hurdle
support: count
parameters:
  w: 0 < w < 1
  lam: positive
natural:
  theta1: log(w/(1 - w)) + log(exp(lam) - 1)
  theta2: log(lam)
t: [(abs(x - 1) - x + 1)/2, x]
F: log(exp(theta1) + exp(exp(theta2)) - 1)
k: -lgamma(x + 1)
