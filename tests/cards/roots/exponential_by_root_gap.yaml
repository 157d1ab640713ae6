name: ExponentialByRootGap
support: positive
parameters: {v: positive}
natural: {theta: sqrt(v) - sqrt(v + 1)}
t: x
F: -log(-theta)
k: 0
