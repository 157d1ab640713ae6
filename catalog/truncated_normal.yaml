name: TruncatedNormal
title: Normal distribution truncated at zero
notes: >-
  A normal variable, given that it is not negative. The parameters are the mean and variance before
  truncation. Data have an estimate only if their standard deviation is below their mean.
support: nonnegative
parameters:
  location: {domain: real, symbol: \mu, typical: [-1, 1, 2]}
  squared_scale: {domain: positive, symbol: \sigma^2, typical: [2, 1, 0.5]}
natural:
  theta1: location/squared_scale
  theta2: -1/(2*squared_scale)
t:
  - x
  - x**2
F: -theta1**2/(4*theta2) + log(-pi/theta2)/2 + log_ndtr(theta1/sqrt(-2*theta2))
k: 0
expectation_domain:
  - eta1 > 0
  - eta2 > eta1**2
  - eta2 < 2*eta1**2
scipy: truncnorm(a=-location/sqrt(squared_scale), b=inf, loc=location, scale=sqrt(squared_scale))
