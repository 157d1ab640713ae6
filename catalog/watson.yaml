name: Watson
title: Watson distribution
notes: >-
  A unit vector whose sign means nothing. It gathers about a known axis if the concentration is
  positive, and about its equator if that is negative. The density is per unit area of the sphere.
support: sphere
fixed:
  axis: {domain: sphere, symbol: \mu}
parameters:
  concentration: {domain: real, symbol: \kappa, typical: [-2, 1, 4]}
let:
  m: hyp1f1(3/2, d/2 + 1, concentration)/(d*hyp1f1(1/2, d/2, concentration))
natural:
  theta: concentration
t: inner(axis, x)**2
F: log(2*pi**(d/2)*hyp1f1(1/2, d/2, theta)/gamma(d/2))
k: 0
mean: 0
variance: m*outer(axis, axis) + (1 - m)*(identity(d) - outer(axis, axis))/(d - 1)
expectation_domain: 0 < eta < 1
sampler: rng.axis(axis, concentration)
