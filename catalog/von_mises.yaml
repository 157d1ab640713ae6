name: VonMises
title: Von Mises distribution
notes: An angle in radians, gathered about a direction. At concentration 0 it is uniform.
support: angle
parameters:
  direction: {domain: angle, symbol: \mu, typical: [0, 1, -1]}
  concentration: {domain: nonnegative, symbol: \kappa, typical: [1, 2, 6]}
natural:
  theta1: concentration*cos(direction)
  theta2: concentration*sin(direction)
t:
  - cos(x)
  - sin(x)
F: log(2*pi) + log(besseli(0, sqrt(theta1**2 + theta2**2)))
k: 0
sampler: rng.vonmises(direction, concentration)
scipy: vonmises(kappa=concentration, loc=direction)
