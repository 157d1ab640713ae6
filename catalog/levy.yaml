name: Levy
title: Lévy distribution
notes: The time at which a Brownian motion without drift first reaches a level. Its mean is infinite.
support: positive
parameters:
  scale: {domain: positive, symbol: c, typical: [0.5, 1, 2]}
natural:
  theta: -scale/2
t: 1/x
F: log(-pi/theta)/2
k: -3*log(x)/2
mean: inf
variance: inf
mean_k: -3*(log(2*scale) + euler_gamma)/2
sampler: scale/rng.normal(0, 1)**2
scipy: levy(scale=scale)
prior: Gamma
fisher_rao: 1/sqrt(2)*abs(log(scale_p/scale_q))
