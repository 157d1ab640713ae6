name: GeneralizedGamma
support: positive
parameters:
  shape: positive
  rate: positive
fixed:
  power: positive
natural:
  theta1: shape*power - 1
  theta2: -rate
t:
  - log(x)
  - x**power
F: lgamma((theta1+1)/power) - (theta1+1)/power*log(-theta2) - log(power)
k: 0
