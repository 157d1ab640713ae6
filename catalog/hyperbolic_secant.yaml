name: HyperbolicSecant
title: Tilted hyperbolic secant distribution
notes: The exponential tilt of the hyperbolic secant law. Its variance is 1 plus its mean squared.
support: real
parameters:
  tilt: {domain: -pi/2 < tilt < pi/2, symbol: \tau, typical: [-0.5, 0, 0.9]}
natural:
  theta: tilt
t: x
F: log(2) - log(cos(theta))
k: -log(cosh(pi*x/2))
mean_k: log(2) + euler_gamma + (digamma(1/2 + tilt/pi) + digamma(1/2 - tilt/pi))/2
# pi x is the logit of a beta variable whose two shapes add up to 1.
sampler: (rng.log_gamma(1/2 + tilt/pi) - rng.log_gamma(1/2 - tilt/pi))/pi
