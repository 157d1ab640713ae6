name: RectifiedNormal
title: Rectified normal distribution
notes: >-
  Exactly 0 with probability p, and otherwise a normal variable given that it is positive. The
  greater of 0 and a normal variable is the member whose p is the normal's mass below 0; those
  members alone form a curved family.
support: nonnegative
parameters:
  p: {domain: 0 <= x < 1, typical: [0.5, 0.2, 0.1]}
  location: {domain: real, symbol: \mu, typical: [0, 1, 2]}
  squared_scale: {domain: positive, symbol: \sigma^2, typical: [2, 1, 0.5]}
natural:
  theta1: >-
    logit(p) + location**2/(2*squared_scale) + log(2*pi*squared_scale)/2
    + log_ndtr(location/sqrt(squared_scale))
  theta2: location/squared_scale
  theta3: -1/(2*squared_scale)
t:
  - x == 0
  - x
  - x**2
F: >-
  log(exp(theta1)
  + exp(-theta2**2/(4*theta3) + log(-pi/theta3)/2 + log_ndtr(theta2/sqrt(-2*theta3))))
k: 0
expectation_domain:
  - 0 < eta1 < 1
  - eta2 > 0
  - eta2**2 < (1 - eta1)*eta3 < 2*eta2**2
