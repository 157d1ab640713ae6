name: Ising
title: Ising model on a ring of eight sites
notes: >
  Each site is 0 or 1, and its spin is 2x - 1. A positive coupling makes neighbours agree, and a
  positive field favours 1.
dimension: 8
support: binary_vector
parameters:
  coupling: {domain: real, symbol: J}
  field: {domain: real, symbol: h}
natural:
  theta1: coupling
  theta2: field
t:
  - inner(2*x - 1, 2*roll(x, 1) - 1)
  - total(2*x - 1)
k: 0
