name: Maxwell
title: Maxwell distribution
notes: The speed of a particle whose three components of velocity are independent centred normals.
support: positive
parameters:
  scale: {domain: positive, symbol: \sigma, typical: [0.5, 1, 2]}
natural:
  theta: -1/(2*scale**2)
t: x**2
F: log(pi/2)/2 - 3*log(-2*theta)/2
k: 2*log(x)
mean: 2*scale*sqrt(2/pi)
variance: scale**2*(3 - 8/pi)
mean_k: 2*log(scale) + 2 - euler_gamma - log(2)
sampler: scale*sqrt(rng.chisquare(3))
scipy: maxwell(scale=scale)
fisher_rao: sqrt(6)*abs(log(scale_p/scale_q))
