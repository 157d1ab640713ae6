name: ExponentialByNegativeRoot
support: positive
parameters: {root: negative}
natural: {theta: -root**2}
t: x
F: -log(-theta)
k: 0
