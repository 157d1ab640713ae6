name: VonMisesFisher
title: Von Mises-Fisher distribution
notes: A unit vector, gathered about a direction. The density is per unit area of the sphere.
support: sphere
parameters:
  direction: {domain: sphere, symbol: \mu}
  concentration: {domain: nonnegative, symbol: \kappa, typical: [1, 4, 10]}
natural:
  theta: concentration*direction
t: x
F: log(besseli(d/2 - 1, norm(theta))) - (d/2 - 1)*log(norm(theta)) + d*log(2*pi)/2
k: 0
sampler: rng.direction(direction, concentration)
scipy: vonmises_fisher(mu=direction, kappa=concentration)
