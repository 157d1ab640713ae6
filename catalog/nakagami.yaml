name: Nakagami
title: Nakagami distribution
notes: The square root of a gamma variable, a model of fading signals. The spread is the mean square.
support: positive
parameters:
  shape: {domain: positive, symbol: m, typical: [0.75, 2, 5]}
  spread: {domain: positive, symbol: \Omega, typical: [1, 2, 3]}
natural:
  theta1: 2*shape - 1
  theta2: -shape/spread
t:
  - log(x)
  - x**2
F: lgamma((theta1 + 1)/2) - (theta1 + 1)*log(-theta2)/2 - log(2)
k: 0
mean: sqrt(spread/shape)*gamma(shape + 1/2)/gamma(shape)
variance: spread*(1 - (gamma(shape + 1/2)/gamma(shape))**2/shape)
sampler: sqrt(spread/shape)*exp(rng.log_gamma(shape)/2)
scipy: nakagami(nu=shape, scale=sqrt(spread))
