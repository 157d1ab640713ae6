name: ExponentialByRootRatio
support: positive
parameters: {p: 0 < x < 1}
natural: {theta: -sqrt(p)/(1 - sqrt(p))}
t: x
F: -log(-theta)
k: 0
