name: GammaByMoments
support: positive
parameters:
  mean: positive
  deviation: positive
natural:
  theta1: mean**2/deviation**2
  theta2: -mean/deviation**2
t:
  - log(x)
  - x
F: log(gamma(theta1)) - theta1*log(-theta2)
k: -log(x)
