name: NormalInverseGamma
title: Normal-inverse-gamma distribution
notes: >-
  The conjugate prior of a normal's mean m and variance v. The variance is inverse gamma and, given
  it, the mean is normal about the location with variance v divided by the pseudocount.
support: {m: real, v: positive}
parameters:
  location: {domain: real, symbol: \mu, typical: [0, 1, -1]}
  pseudocount: {domain: positive, symbol: \kappa, typical: [1, 2, 5]}
  shape: {domain: positive, symbol: \alpha, typical: [3, 5, 8]}
  scale: {domain: positive, symbol: \beta, typical: [2, 5, 12]}
natural:
  theta1: -shape - 3/2
  theta2: -scale - pseudocount*location**2/2
  theta3: pseudocount*location
  theta4: -pseudocount/2
t:
  - log(v)
  - 1/v
  - m/v
  - m**2/v
F: >-
  lgamma(-theta1 - 3/2) + (theta1 + 3/2)*log(theta3**2/(4*theta4) - theta2) + log(-pi/theta4)/2
k: 0
mean:
  - where(shape > 1/2, location, inf)
  - where(shape > 1, scale/(shape - 1), inf)
# The mean from its Student t marginal, then the variance given the mean.
sampler:
  - location + sqrt(scale/(shape*pseudocount))*rng.standard_t(2*shape)
  - (scale + pseudocount*(m - location)**2/2)/rng.standard_gamma(shape + 1/2)
