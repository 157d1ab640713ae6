name: Clock
support: 0 <= x < 24
parameters:
  peak: 0 <= peak < 24
  kappa: positive
natural:
  theta1: kappa*cos(pi*peak/12)
  theta2: kappa*sin(pi*peak/12)
t: [cos(pi*x/12), sin(pi*x/12)]
F: log(24*besseli(0, sqrt(theta1**2 + theta2**2)))
k: 0
