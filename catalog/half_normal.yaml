name: HalfNormal
title: Half-normal distribution
notes: The absolute value of a centred normal variable whose standard deviation is the scale.
support: nonnegative
parameters:
  scale: {domain: positive, symbol: \sigma, typical: [0.5, 1, 2]}
natural:
  theta: -1/(2*scale**2)
t: x**2
F: log(-pi/theta)/2 - log(2)
k: 0
mean: scale*sqrt(2/pi)
variance: scale**2*(1 - 2/pi)
sampler: abs(rng.normal(0, scale))
scipy: halfnorm(scale=scale)
fisher_rao: sqrt(2)*abs(log(scale_p/scale_q))
