name: MultivariateNormalGamma
title: Multivariate normal-gamma distribution
notes: >-
  The conjugate prior of a linear regression's coefficients m and noise precision tau. Given tau,
  which is gamma, the coefficients are normal with tau times the precision matrix.
support: {m: real_vector, tau: positive}
parameters:
  location: {domain: real_vector, symbol: \mu}
  precision: {domain: positive_definite, symbol: P}
  shape: {domain: positive, symbol: \alpha, typical: [3, 5, 8]}
  rate: {domain: positive, symbol: \beta, typical: [2, 5, 12]}
natural:
  theta1: shape + d/2 - 1
  theta2: -rate - inner(location, matvec(precision, location))/2
  theta3: matvec(precision, location)
  theta4: -precision/2
t:
  - log(tau)
  - tau
  - tau*m
  - tau*outer(m, m)
F: >-
  lgamma(theta1 + 1 - d/2) + (d*log(pi) - logdet(-theta4))/2
  - (theta1 + 1 - d/2)*log(-theta2 - inner(theta3, matvec(inv(-theta4), theta3))/4)
k: 0
mean:
  - location + where(shape > 1/2, 0, inf)
  - shape/rate
# The coefficients from their Student t marginal, then the precision given them.
sampler:
  - location + matvec(cholesky(inv(precision)), rng.noise(d))*sqrt(rate/rng.standard_gamma(shape))
  - rng.standard_gamma(shape + d/2)/(rate + inner(m - location, matvec(precision, m - location))/2)
