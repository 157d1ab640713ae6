name: GeneralizedGamma
support: positive
parameters:
  shape: positive
  scale: positive
fixed:
  power: positive
natural:
  theta1: shape - 1
  theta2: -1/scale**power
t:
  - log(x)
  - x**power
F: lgamma((theta1 + 1)/power) - (theta1 + 1)/power*log(-theta2) - log(power)
k: 0
