name: NormalGamma
title: Normal-gamma distribution
notes: >-
  The conjugate prior of a normal's mean m and precision tau. The precision is gamma and, given it,
  the mean is normal about the location with the pseudocount times that precision.
support: {m: real, tau: positive}
parameters:
  location: {domain: real, symbol: \mu, typical: [0, 1, -1]}
  pseudocount: {domain: positive, symbol: \kappa, typical: [1, 2, 5]}
  shape: {domain: positive, symbol: \alpha, typical: [3, 5, 8]}
  rate: {domain: positive, symbol: \beta, typical: [2, 5, 12]}
natural:
  theta1: shape - 1/2
  theta2: -rate - pseudocount*location**2/2
  theta3: pseudocount*location
  theta4: -pseudocount/2
t:
  - log(tau)
  - tau
  - tau*m
  - tau*m**2
F: >-
  lgamma(theta1 + 1/2) - (theta1 + 1/2)*log(theta3**2/(4*theta4) - theta2) + log(-pi/theta4)/2
k: 0
mean:
  - where(shape > 1/2, location, inf)
  - shape/rate
# The mean from its Student t marginal, then the precision given the mean.
sampler:
  - location + sqrt(rate/(shape*pseudocount))*rng.standard_t(2*shape)
  - rng.standard_gamma(shape + 1/2)/(rate + pseudocount*(m - location)**2/2)
