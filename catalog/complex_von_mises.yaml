name: ComplexVonMises
title: Complex von Mises distribution
notes: >-
  The von Mises law of a phase, with one complex parameter: its modulus is the concentration, and its
  angle the direction. Data are angles, or complex numbers of modulus 1.
support: angle
parameters:
  phasor: {domain: complex, symbol: w}
let:
  kappa: abs(phasor)
natural:
  theta: phasor
t: exp(complex(0, x))
F: log(2*pi) + log(besseli(0, abs(theta)))
k: 0
sampler: rng.vonmises(angle(phasor), kappa)
scipy: vonmises(kappa=kappa, loc=angle(phasor))
