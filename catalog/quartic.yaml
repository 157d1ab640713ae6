name: Quartic
title: Quartic exponential distribution
notes: >
  The law of greatest entropy on the line with four given moments. It has one mode or two.
support: real
parameters:
  a: {domain: real, typical: [0, 0.5, -1]}
  b: {domain: real, typical: [0, 2, -1]}
  c: {domain: real, typical: [0, 0, 1]}
  q: {domain: positive, typical: [1, 1, 0.25]}
natural: {theta1: a, theta2: b, theta3: c, theta4: -q}
t: [x, x**2, x**3, x**4]
k: 0
