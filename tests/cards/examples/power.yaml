name: Power
support: 0 < x <= maximum
parameters:
  shape: positive
fixed:
  maximum: positive
natural:
  theta: shape - 1
t: log(x)
F: (theta + 1)*log(maximum) - log(theta + 1)
k: 0
